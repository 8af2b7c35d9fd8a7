//! Locates the cells of a line without copying. An hourly line has up to hundreds of cells, nearly
//! all empty, of which a few dozen are needed.

const CHUNK: usize = u64::BITS as usize;

/// The positions of the pipes in one line.
#[derive(Default)]
pub(crate) struct Separators {
    /// For each chunk of the line: a bit for each pipe, and how many pipes come before the chunk.
    chunks: Vec<(u64, usize)>,
}

impl Separators {
    /// Indexes the first `columns` cells of `line`, and returns its total cell count.
    #[inline]
    pub fn find(&mut self, line: &[u8], columns: usize) -> usize {
        self.chunks.clear();
        let (mut pipes, mut rest) = (0, line);
        while pipes < columns && !rest.is_empty() {
            let bits = find_byte_bits(rest, b'|');
            self.chunks.push((bits, pipes));
            pipes += bits.count_ones() as usize;
            rest = &rest[CHUNK.min(rest.len())..];
        }
        pipes + memchr::memchr_iter(b'|', rest).count() + 1
    }

    /// The pipes from the one before `column`, which must not be 0.
    #[inline]
    pub fn get_pipes(&self, column: usize) -> Pipes<'_> {
        let chunk = self.chunks.iter().take_while(|&&(_, before)| before < column).count() - 1;
        let (mut bits, before) = self.chunks[chunk];
        (before + 1..column).for_each(|_| bits &= bits - 1);
        Pipes { chunks: &self.chunks, chunk, bits }
    }

    /// `N` cells of the line from `column` on. A pipe must come before and after each.
    #[inline]
    pub fn get_cells<'a, const N: usize>(&self, line: &'a [u8], column: usize) -> [&'a [u8]; N] {
        let mut pipes = self.get_pipes(column);
        let mut last = pipes.next_pipe();
        std::array::from_fn(|_| {
            let start = last + 1;
            last = pipes.next_pipe();
            &line[start..last]
        })
    }
}

pub(crate) struct Pipes<'a> {
    chunks: &'a [(u64, usize)],
    chunk: usize,
    /// The remaining pipes of that chunk.
    bits: u64,
}

impl Pipes<'_> {
    /// Returns the offset of the next pipe in the line.
    #[inline]
    pub fn next_pipe(&mut self) -> usize {
        while self.bits == 0 {
            self.chunk += 1;
            self.bits = self.chunks[self.chunk].0;
        }
        let at = self.chunk * CHUNK + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at
    }
}

/// Calls `visit` with each offset of `needle` in `text`. Matches are too dense for `memchr`.
#[inline(always)]
pub(crate) fn for_each_byte_offset(text: &[u8], needle: u8, mut visit: impl FnMut(usize)) {
    for start in (0..text.len()).step_by(CHUNK) {
        let mut bits = find_byte_bits(&text[start..], needle);
        while bits != 0 {
            visit(start + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// A bit for each `needle` in the first [`CHUNK`] bytes of `text`. The comparison vectorises, and
/// one multiplication gathers eight of its results.
#[inline]
fn find_byte_bits(text: &[u8], needle: u8) -> u64 {
    let chunk: [u8; CHUNK] = text.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [!needle; CHUNK];
        padded[..text.len()].copy_from_slice(text);
        padded
    });
    let is_match = chunk.map(|byte| u8::from(byte == needle));
    is_match.as_chunks().0.iter().rev().fold(0, |bits, &word| {
        bits << 8 | u64::from_le_bytes(word).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn cells_match_plain_split() {
        let mut random = StdRng::seed_from_u64(1);
        let mut separators = Separators::default();
        for _ in 0..500 {
            let width = [1, 4, 150][random.random_range(0..3)];
            let cell = |column: usize| format!("{column}").repeat(random.random_range(0..=width));
            let cells: Vec<String> = (0..40).map(cell).collect();
            let (line, column) = (cells.join("|"), random.random_range(1..37));
            assert_eq!(separators.find(line.as_bytes(), column + 3), cells.len());
            let found = separators.get_cells::<3>(line.as_bytes(), column);
            assert_eq!(found.map(String::from_utf8_lossy), cells[column..column + 3]);
        }
    }
}
