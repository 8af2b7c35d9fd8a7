//! A distinct newtype for each kind of hash.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub [u8; $len]);

        impl $name {
            /// Parses the full hexadecimal form, case-insensitively.
            pub fn from_hex(text: &str) -> Option<Self> {
                let mut bytes = [0; $len];
                (text.len() == 2 * $len).then_some(())?;
                for (byte, pair) in bytes.iter_mut().zip(text.as_bytes().chunks(2)) {
                    *byte = parse_hex_digit(pair[0])? << 4 | parse_hex_digit(pair[1])?;
                }
                Some(Self(bytes))
            }

            /// The id as lower-case hexadecimal digits.
            #[inline]
            pub fn hex(&self) -> [u8; 2 * $len] {
                let mut digits = [0; 2 * $len];
                for (pair, byte) in digits.chunks_exact_mut(2).zip(self.0) {
                    pair.copy_from_slice(&[format_hex_digit(byte >> 4), format_hex_digit(byte & 15)]);
                }
                digits
            }

            /// Whether the hexadecimal form starts with `prefix`, in either letter case.
            pub fn starts_with(&self, prefix: &str) -> bool {
                let nibbles = self.0.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                prefix.len() <= 2 * $len
                    && prefix.bytes().zip(nibbles).all(|(c, nibble)| parse_hex_digit(c) == Some(nibble))
            }

            /// The first twelve digits, for messages.
            pub fn short(&self) -> String {
                format!("{self:.12}")
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&String::from_utf8_lossy(&self.hex()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

id!(
    /// The BLAKE3 hash of an object's canonical bytes.
    Address,
    32
);
id!(
    /// Identifies the rows of a day and of all earlier days. It depends on the data alone.
    CommitId,
    32
);
id!(
    /// Identifies a state of the dataset, with its author, time and message.
    RevisionId,
    32
);
id!(
    /// The first half of the BLAKE3 hash of a pack file.
    PackId,
    16
);

impl RevisionId {
    /// Whether `text` can be the start of a revision id or a commit id.
    pub(crate) fn is_prefix(text: &str) -> bool {
        const MIN_DIGITS: usize = 4;
        text.len() >= MIN_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl Address {
    pub(crate) fn compute(canonical: &[u8]) -> Self {
        Address(blake3::hash(canonical).into())
    }
}

fn parse_hex_digit(character: u8) -> Option<u8> {
    char::from(character).to_digit(16).map(|value| value as u8)
}

#[inline]
fn format_hex_digit(nibble: u8) -> u8 {
    nibble + if nibble < 10 { b'0' } else { b'a' - 10 }
}

impl PackId {
    /// The id of a file with this content.
    pub(crate) fn compute(bytes: &[u8]) -> PackId {
        PackId::from_hash(blake3::hash(bytes))
    }

    pub(crate) fn from_hash(hash: blake3::Hash) -> PackId {
        PackId(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    /// The provisional id of a writer's pack, from its index among that writer's packs.
    pub(crate) fn from_pending_index(index: usize) -> PackId {
        PackId((index as u128).to_le_bytes())
    }

    /// The inverse of [`PackId::from_pending_index`], or `None` for any other id.
    #[inline]
    pub(crate) fn get_pending_index(&self) -> Option<usize> {
        u32::try_from(u128::from_le_bytes(self.0)).ok().map(|index| index as usize)
    }

    /// The name of the pack's file.
    pub fn file_name(&self) -> String {
        format!("{self}.pack")
    }

    /// The pack in the file called `name`.
    pub fn of_file(name: &str) -> Option<PackId> {
        PackId::from_hex(name.strip_suffix(".pack")?)
    }
}
