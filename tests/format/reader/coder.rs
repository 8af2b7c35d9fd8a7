//! `spec/codecs.md`, "Coders".

use super::Coverage;
use super::bytes::{Input, unzigzag};

#[derive(Clone, Copy)]
struct State {
    symbol: usize,
    bits: u32,
    base: usize,
}

pub struct Coder {
    table_log: u32,
    buckets: usize,
    numbers: Vec<i64>,
    tables: Vec<Vec<State>>,
}

impl Coder {
    pub fn read(input: &mut Input, contexts: usize) -> Self {
        let (table_log, buckets, count) = (input.varint() as u32, input.size(), input.size());
        assert!((8..=11).contains(&table_log) && buckets <= 33 && count <= 222);
        let numbers = (0..count).map(|_| input.signed()).collect();
        let tables = (0..contexts)
            .map(|_| {
                build_table(table_log, (0..count + buckets + 1).map(|_| input.size()).collect())
            })
            .collect();
        Self { table_log, buckets, numbers, tables }
    }

    pub fn open<'a>(&'a self, bytes: &'a [u8], coverage: &'a mut Coverage) -> Stream<'a> {
        let mut stream = Stream { coder: self, bytes, position: 0, states: [0; 2], coverage };
        while stream.read_bits(1) == 0 {}
        stream.states = [(); 2].map(|()| stream.read_bits(self.table_log) as usize);
        stream
    }
}

fn build_table(table_log: u32, frequencies: Vec<usize>) -> Vec<State> {
    let size = 1 << table_log;
    assert_eq!(frequencies.iter().sum::<usize>(), size, "the sum of a context's frequencies");
    let (mut symbols, mut state) = (vec![0; size], 0);
    for (symbol, &frequency) in frequencies.iter().enumerate() {
        for _ in 0..frequency {
            symbols[state] = symbol;
            state = (state + size / 2 + size / 8 + 3) % size;
        }
    }
    let mut next_ranks = frequencies;
    let state = |symbol: usize| {
        let rank = next_ranks[symbol];
        next_ranks[symbol] += 1;
        let bits = table_log - rank.ilog2();
        State { symbol, bits, base: (rank << bits) - size }
    };
    symbols.into_iter().map(state).collect()
}

pub struct Stream<'a> {
    coder: &'a Coder,
    bytes: &'a [u8],
    /// In bits.
    position: usize,
    /// The two interleaved states; index 0 decodes the next symbol.
    states: [usize; 2],
    coverage: &'a mut Coverage,
}

impl Stream<'_> {
    fn read_bits(&mut self, bits: u32) -> u64 {
        let bit = |index: u32| {
            let bit_index = self.position + index as usize;
            u64::from(self.bytes[bit_index / 8] >> (bit_index % 8) & 1) << index
        };
        let number = (0..bits).map(bit).sum();
        self.position += bits as usize;
        number
    }

    pub fn next(&mut self, context: usize) -> i64 {
        let State { symbol, bits, base } = self.coder.tables[context][self.states[0]];
        self.states = [self.states[1], base + self.read_bits(bits) as usize];
        let Some(bucket) = symbol.checked_sub(self.coder.numbers.len()) else {
            return self.coder.numbers[symbol];
        };
        let (name, code) = match bucket {
            _ if bucket == self.coder.buckets => ("number spelled out", self.read_bits(64)),
            0 => ("number in a bucket", 0),
            _ => ("number in a bucket", (1 << (bucket - 1)) + self.read_bits(bucket as u32 - 1)),
        };
        self.coverage.record(name);
        unzigzag(code)
    }
}
