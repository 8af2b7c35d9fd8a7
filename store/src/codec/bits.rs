//! Bit streams that are written from the end and read from the start, as the coder needs.
//!
//! Bits fill each byte from its least significant one. Zeros and a 1 pad the first byte.

/// Builds a stream backwards: what is written last is read first.
pub(super) struct BitWriter<'a> {
    /// The stream so far is at its end, from `start` on.
    buffer: &'a mut [u8],
    start: usize,
    pending: u64,
    count: u32,
}

impl<'a> BitWriter<'a> {
    /// `max_len` bounds the stream's length in bytes.
    #[inline(always)]
    pub fn new(buffer: &'a mut Vec<u8>, max_len: usize) -> Self {
        buffer.resize(buffer.len().max(max_len + size_of::<u64>()), 0);
        BitWriter { start: buffer.len(), buffer, pending: 0, count: 0 }
    }

    /// Puts the low `count` bits of `bits` before all that is written. At most 56 bits may be
    /// written between two flushes.
    #[inline(always)]
    pub fn prepend(&mut self, bits: u64, count: u32) {
        self.pending = self.pending << count | bits & mask(count);
        self.count += count;
    }

    /// Stores the whole bytes, without a branch on their number.
    #[inline(always)]
    pub fn flush(&mut self) {
        let word = self.buffer[..self.start].last_chunk_mut().expect("it is within `max_len`");
        *word = self.pending.rotate_right(self.count).to_le_bytes();
        self.start -= self.count as usize / 8;
        self.count %= 8;
    }

    #[inline(always)]
    pub fn finish(mut self) -> &'a [u8] {
        self.prepend(1, 1);
        self.prepend(0, self.count.wrapping_neg() % 8);
        self.flush();
        &self.buffer[self.start..]
    }
}

/// Reads a stream, and zeros past its end.
#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let position = bytes.first().map_or(0, |byte| byte.trailing_zeros() as usize + 1);
        BitReader { bytes, position }
    }

    /// The next `count` bits, at most 32.
    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u64 {
        let read_last = || read_last_word(self.bytes, self.position / 8) >> (self.position % 8);
        let bits = self.peek().unwrap_or_else(read_last) & mask(count);
        self.skip(count);
        bits
    }

    /// The next 57 bits or more, unless the stream is about to end.
    #[inline(always)]
    pub fn peek(&self) -> Option<u64> {
        let start = self.position / 8;
        let word = self.bytes.get(start..start + 8)?.first_chunk()?;
        Some(u64::from_le_bytes(*word) >> (self.position % 8))
    }

    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.position += count as usize;
    }
}

/// Appends the positions at which `cells` and `others` satisfy `predicate`. It is branch-free for
/// each cell, since conditions on measurements are unpredictable.
#[inline(always)]
pub(super) fn append_matches(
    cells: &[i64],
    others: &[i64],
    positions: &mut Vec<usize>,
    predicate: impl Fn(i64, i64) -> bool,
) {
    let (others, mut start) = (&others[..cells.len()], 0);
    while start < cells.len() {
        // The last block overlaps the one before.
        let end = cells.len().min(start + 64);
        let mut mask = match cells[..end].last_chunk::<64>().zip(others[..end].last_chunk::<64>()) {
            Some((a, b)) => {
                let test = |mask, bit| mask | u64::from(predicate(a[bit], b[bit])) << bit;
                (0..64).fold(0, test) >> (start + 64 - end)
            }
            None => (0..end)
                .fold(0, |mask, bit| mask | u64::from(predicate(cells[bit], others[bit])) << bit),
        };
        positions.extend((0..mask.count_ones()).map(|_| {
            let bit = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            start + bit
        }));
        start = end;
    }
}

#[cold]
fn read_last_word(bytes: &[u8], start: usize) -> u64 {
    bytes
        .get(start..)
        .unwrap_or(&[])
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline(always)]
fn mask(count: u32) -> u64 {
    (1 << count) - 1
}
