//! Station ids.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::Cause;
use crate::ingest::error::quote_bytes;

/// The eleven ASCII characters that name a station in ISD and in GHCN.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "[u8; 11]", into = "[u8; 11]")]
#[repr(align(8))]
pub struct StationId(
    /// Padded with zeros to two words, which compare and hash quickly.
    [u8; 16],
);

/// 0 for each byte that may occur in a GHCN id, and otherwise 1. A table, since every row is checked.
static IS_INVALID_IN_GHCN_ID: [u8; 256] = {
    let (mut is_invalid, mut byte) = ([1; 256], 0u8);
    while byte.is_ascii() {
        is_invalid[byte as usize] =
            !(byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-') as u8;
        byte += 1;
    }
    is_invalid
};

impl StationId {
    /// The prefix of Canada's ids before GHCN-Daily 3.35.
    pub(crate) const FORMER_PREFIX: &str = "CA0";
    /// The prefix of the same stations since then.
    pub(crate) const RENAMED_PREFIX: &str = "CAN";

    #[inline(always)]
    fn from_bytes(id: &[u8; 11]) -> StationId {
        let [first @ .., _, _, _] = *id;
        let last = u32::from_le_bytes([id[7], id[8], id[9], id[10]]) >> 8;
        StationId((u128::from(u64::from_le_bytes(first)) | u128::from(last) << 64).to_le_bytes())
    }

    /// An ISD id: six characters of USAF number, of which the first may be a letter, and five
    /// digits of WBAN number.
    #[inline]
    pub fn isd(text: &[u8]) -> Option<StationId> {
        let id: &[u8; 11] = text.try_into().ok()?;
        let has_valid_prefix = id[0].is_ascii_digit() || id[0].is_ascii_uppercase();
        let is_valid =
            id[1..].iter().fold(has_valid_prefix, |valid, byte| valid & byte.is_ascii_digit());
        is_valid.then_some(StationId::from_bytes(id))
    }

    /// A GHCN id: a two-letter upper-case country code, and nine letters, digits, `_` or `-`.
    #[inline(always)]
    pub fn ghcn(text: &[u8]) -> Option<StationId> {
        let id: &[u8; 11] = text.try_into().ok()?;
        let has_valid_prefix = id[0].is_ascii_uppercase() & id[1].is_ascii_uppercase();
        let invalid_count: u8 =
            id[2..].iter().map(|&byte| IS_INVALID_IN_GHCN_ID[byte as usize]).sum();
        let is_valid = has_valid_prefix & (invalid_count == 0);
        is_valid.then_some(StationId::from_bytes(id))
    }

    /// [`StationId::ghcn`], with the cause if it fails.
    pub fn parse_ghcn_cell(cell: &[u8]) -> Result<StationId, Cause> {
        StationId::ghcn(cell)
            .ok_or_else(|| format!("{} is not a station id like USW00094728", quote_bytes(cell)))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0[..11]).expect("every constructor checks for ASCII")
    }

    #[inline(always)]
    pub(crate) fn has_prefix(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix.as_bytes())
    }

    /// The id that NOAA uses today: `CAN01012475` for `CA001012475`, and most ids unchanged.
    #[inline]
    pub fn to_current(self) -> StationId {
        self.replace_prefix(Self::FORMER_PREFIX, Self::RENAMED_PREFIX).unwrap_or(self)
    }

    /// The id before GHCN-Daily 3.35, if it was different.
    pub fn to_former(self) -> Option<StationId> {
        self.replace_prefix(Self::RENAMED_PREFIX, Self::FORMER_PREFIX)
    }

    /// The other id of the station `id`, if NOAA has renamed it.
    pub fn find_alias(id: &str) -> Option<StationId> {
        let id = StationId::ghcn(id.as_bytes())?;
        id.to_former().or(id.replace_prefix(Self::FORMER_PREFIX, Self::RENAMED_PREFIX))
    }

    #[inline]
    fn replace_prefix(mut self, old: &str, new: &str) -> Option<StationId> {
        self.has_prefix(old).then(|| {
            self.0[..new.len()].copy_from_slice(new.as_bytes());
            self
        })
    }

    /// The FIPS code of the country, with which a GHCN id starts.
    pub fn country(&self) -> Option<&str> {
        self.0[1].is_ascii_uppercase().then(|| &self.as_str()[..2])
    }
}

impl From<StationId> for [u8; 11] {
    fn from(id: StationId) -> Self {
        std::array::from_fn(|index| id.0[index])
    }
}

impl TryFrom<[u8; 11]> for StationId {
    type Error = &'static str;

    fn try_from(id: [u8; 11]) -> Result<Self, Self::Error> {
        StationId::isd(&id).or(StationId::ghcn(&id)).ok_or("not a station id")
    }
}

impl Hash for StationId {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(u128::from_le_bytes(self.0));
    }
}

impl fmt::Display for StationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for StationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
