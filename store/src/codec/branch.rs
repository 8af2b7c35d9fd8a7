//! The stored form of a node with links.
//!
//! ```text
//! branch = level columns pack-count pack-id* link* [columns]     last: all inline children's rows
//! link   = 0 row-count                                           inline
//!        | 1 address level                                       no hint
//!        | 2+k address level signed-gap length                   in this pack (k = 0) or the kth listed
//! ```
//!
//! The gap is from the end of the chunk that the hint before names, so adjacent chunks cost one
//! byte.

use std::sync::Arc;

use super::{Body, Codec};
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Put, Reader, ensure};
use crate::node::{CanonicalRows, Link, Node, read_columns};
use crate::pack::{Location, PENDING_PACK};
use crate::{Address, PackId, Rows};

const INLINE: usize = 0;
const UNHINTED: usize = 1;
const HINTED: usize = 2;

/// Encodes a node whose children are at `links`, none of them dirty.
pub(crate) fn encode_branch(node: &Node, links: &[Link]) -> Body {
    let mut packs = vec![PENDING_PACK];
    let mut inline = Vec::new();
    let mut link_bytes = Vec::new();
    let mut end = 0_u64;
    for link in links {
        if let Link::Inline { rows, run, .. } = link {
            inline.push((&**rows, run.start as usize..run.end as usize));
            link_bytes.put_count(INLINE);
            link_bytes.put_count(run.len());
            continue;
        }
        let hint = if let Link::Stored { hint, .. } = link { *hint } else { None };
        link_bytes.put_count(hint.map_or(UNHINTED, |hint| {
            HINTED
                + packs.iter().position(|&pack| pack == hint.pack).unwrap_or_else(|| {
                    packs.push(hint.pack);
                    packs.len() - 1
                })
        }));
        link_bytes.extend(link.address().0);
        link_bytes.push(link.level());
        if let Some(hint) = hint {
            link_bytes.put_signed(hint.offset.wrapping_sub(end) as i64);
            link_bytes.put_varint(hint.len.into());
            end = hint.end();
        }
    }

    let mut body = vec![node.level];
    CanonicalRows::from_rows(&node.rows).write(&mut body);
    body.put_count(packs.len() - 1);
    body.extend(packs[1..].iter().flat_map(|pack| pack.0));
    body.extend(link_bytes);
    if inline.is_empty() {
        // It is mostly addresses, which do not compress.
        return Body { codec: Codec::Branch, bytes: body, may_compress: false };
    }
    CanonicalRows::from_rows(&Rows::concat(&inline)).write(&mut body);
    Body::new(Codec::Branch, body)
}

pub(super) fn decode_branch(reader: &mut Reader, pack: PackId) -> Parsed<Node> {
    let level = reader.byte()?;
    let rows = read_columns(reader)?;
    ensure(rows.len() <= reader.0.len(), "a branch lacks links")?;
    let mut packs = vec![pack];
    for _ in 0..reader.count(rows.len())? {
        packs.push(PackId(reader.array()?));
    }

    let mut links = Vec::with_capacity(rows.len());
    // A placeholder for the inline rows, which follow the links.
    let placeholder = Arc::<Rows>::default();
    let (mut end, mut inline_end) = (0_u64, 0_u32);
    for _ in 0..rows.len() {
        let tag = reader.count(HINTED + packs.len() - 1)?;
        if tag == INLINE {
            let run = inline_end..inline_end.saturating_add(reader.count(u16::MAX.into())? as u32);
            ensure(!run.is_empty(), "a node is empty")?;
            inline_end = run.end;
            links.push(Link::Inline { rows: placeholder.clone(), run, address: None });
            continue;
        }
        let (address, level) = (Address(reader.array()?), reader.byte()?);
        let mut hint = None;
        if tag != UNHINTED {
            let offset = end.wrapping_add(reader.signed()? as u64);
            let len = reader.count(MAX_OBJECT_BYTES)? as u32;
            end = hint.insert(Location { pack: packs[tag - HINTED], offset, len }).end();
        }
        links.push(Link::Stored { address, level, hint });
    }

    if inline_end > 0 {
        let inline = Arc::new(read_columns(reader)?);
        ensure(
            level == 0 && inline.len() == inline_end as usize,
            "inline rows do not match their links",
        )?;
        for link in &mut links {
            if let Link::Inline { rows, .. } = link {
                *rows = inline.clone();
            }
        }
    }
    Ok(Node { level, rows, links })
}
