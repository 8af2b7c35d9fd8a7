//! GHCNh's quality codes, whose meaning depends on a value's source and on the file's version.

use crate::ingest::csv::{Layout, is_blank};

/// The codes of values that failed one of NOAA's own checks.
const FAILED_IN_1_0: &[u8] = b"LoFUDdWKCTShVwNEpH";
const FAILED_IN_1_1: &[u8] = b"abcdefhiklmnoprstuvwxz";

/// Classifies the quality codes of one file.
#[derive(Clone, Copy)]
pub(crate) struct Quality {
    may_be_1_0: bool,
    may_be_1_1: bool,
}

impl Quality {
    /// If the columns that identify the version are missing, the codes of both versions apply.
    pub fn from_layout(layout: &Layout) -> Quality {
        let is_1_0 = layout.has_column(&["remarks", "sky_cover_1"]);
        let is_1_1 = layout.has_column(&["REM", "sky_cover_layer_1", "ceiling_height"]);
        Quality { may_be_1_0: is_1_0 || !is_1_1, may_be_1_1: is_1_1 || !is_1_0 }
    }

    /// Whether `code` marks a value from `source` as suspect, erroneous or removed. `is_checked` is
    /// whether NOAA's checks cover the variable; if not, `U` marks a value that the source edited.
    #[inline]
    pub fn is_bad(self, code: &[u8], source: &[u8], is_checked: bool) -> bool {
        let bad_digits: &[u8] = match source {
            b"220" | b"221" | b"222" | b"223" | b"347" | b"348" => b"235",
            b"345" => b"13",
            _ => b"2367",
        };
        // Version 1.0 writes some codes as `9-Missing`, and a spreadsheet saves 5 as 5.0.
        let has_bad_code =
            code.iter().take_while(|&&byte| byte != b'-' && byte != b'.').any(|byte| {
                if byte.is_ascii_digit() {
                    return bad_digits.contains(byte);
                }
                (self.may_be_1_0 && is_checked && FAILED_IN_1_0.contains(byte))
                    || (self.may_be_1_1 && FAILED_IN_1_1.contains(byte))
            });
        // R's `NA` consists of valid codes but means null. No program writes `na` for null.
        has_bad_code && (code == b"na" || !is_blank(code))
    }
}
