//! The `.dly` format: a fixed-width line for each month of an element.

use daybook_store::Day;

use super::observation::MISSING;
use super::visitor::{Visitor, Worker};
use super::{Element, Flags, Observation};
use crate::ingest::csv::{parse_digits, parse_signed_digits};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::Block;
use crate::noaa::stations::StationId;
use crate::{Cause, Result};

/// The station, year, month and element come first, then each day's value and three flags.
const KEY_BYTES: usize = 21;
const VALUE_BYTES: usize = 5;
const DAY_BYTES: usize = VALUE_BYTES + 3;
const LINE_BYTES: usize = KEY_BYTES + 31 * DAY_BYTES;

pub(crate) fn is_line(line: &[u8]) -> bool {
    line.first_chunk().and_then(parse_key).is_some()
}

/// The station, the first of the month, and the element.
fn parse_key(text: &[u8; KEY_BYTES]) -> Option<(StationId, Day, Element)> {
    let first =
        Day::from_ymd(parse_digits(&text[11..15])? as i32, parse_digits(&text[15..17])?, 1)?;
    Some((StationId::ghcn(&text[..11])?, first, Element::new(&text[17..])?))
}

pub(crate) fn parse<V: Visitor>(worker: &mut Worker<V>, block: &mut Block) -> Result<()> {
    let mut month = Vec::with_capacity(31);
    block.for_each_line(|line| {
        month.clear();
        read_month(
            line.text.trim_ascii_end(),
            line.is_unterminated && line.text.len() < LINE_BYTES,
            &mut month,
        )?;
        month.iter().for_each(|observation| worker.add(observation, line.serial));
        Ok(())
    })
}

fn read_month(
    text: &[u8],
    may_be_truncated: bool,
    month: &mut Vec<Observation>,
) -> Result<(), Cause> {
    // Editors strip the last day's blank flags, but at the end of a file they may be truncated.
    let lacks_flags = may_be_truncated && !text.ends_with(b"-9999");
    if !(LINE_BYTES - 3..=LINE_BYTES).contains(&text.len()) || lacks_flags {
        return Err(format!(
            "the line has {} characters, not the {LINE_BYTES} of a .dly file",
            text.len()
        ));
    }
    let mut line = [b' '; LINE_BYTES];
    line[..text.len()].copy_from_slice(text);
    let (start, days) = line.split_at(KEY_BYTES);
    let (station, first, element) = (start.first_chunk().and_then(parse_key)).ok_or_else(|| {
        format!("{} is not a station, year, month and element", quote_bytes(start))
    })?;

    for (index, cell) in (0..).zip(days.as_chunks::<DAY_BYTES>().0) {
        let invalid = || {
            format!(
                "day {} has {}, which is not a value and three flags",
                index + 1,
                quote_bytes(cell)
            )
        };
        let value =
            parse_signed_digits(cell[..VALUE_BYTES].trim_ascii_start()).ok_or_else(invalid)?;
        if value == MISSING {
            continue;
        }
        let flags = [cell[5], cell[6], cell[7]];
        if !flags.iter().all(|flag| (b' '..=b'~').contains(flag)) {
            return Err(invalid());
        }
        let day = first.plus(index);
        if index >= 28 && day.ymd().2 as i32 != index + 1 {
            return Err(format!("day {} has a value, but the month has no such day", index + 1));
        }
        let flags = Flags::new(
            flags.map(|flag| if flag == b' ' { 0 } else { flag }),
            Flags::TIME_NOT_GIVEN,
        );
        month.push(Observation { station, day, element, value, flags });
    }
    Ok(())
}
