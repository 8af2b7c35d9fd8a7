//! Random numbers for the examples, whose commit ids are pinned.

/// A seeded generator whose output does not depend on any library's version.
pub struct SeededRng(blake3::OutputReader);

impl SeededRng {
    pub fn new(seed: &str) -> Self {
        Self(blake3::Hasher::new().update(seed.as_bytes()).finalize_xof())
    }

    pub fn next_below(&mut self, limit: u32) -> i64 {
        let mut bytes = [0; 4];
        self.0.fill(&mut bytes);
        (u32::from_le_bytes(bytes) % limit).into()
    }
}
