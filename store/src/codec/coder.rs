//! An entropy coder for integers: tabled asymmetric numeral systems, with tables that many
//! leaves share.
//!
//! A general compressor rebuilds its tables for each chunk, which costs more than all the rest of
//! reading one row, and it cannot stop at the row requested.
//!
//! The symbols are the most frequent numbers; then a bucket for each bit length, followed in the
//! stream by the bits below the leading one; then one that is followed by all 64 bits.

use std::cmp::Reverse;
use std::sync::OnceLock;

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use super::bits::{BitReader, BitWriter};
use crate::bytes::{Parsed, Put, Reader, ensure, unzigzag, zigzag};

const MAX_SYMBOLS: usize = 256;
const MAX_BUCKETS: usize = 33;
const MAX_NUMBERS: usize = MAX_SYMBOLS - MAX_BUCKETS - 1;
const TABLE_LOGS: std::ops::RangeInclusive<u32> = 8..=11;
const SLOT_LOG: u32 = 12;

/// A number, and which of the coder's tables predicts it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub context: u8,
    pub number: i64,
}

#[derive(Debug)]
pub(super) struct AnsCoder {
    numbers: Vec<i64>,
    buckets: usize,
    table_log: u32,
    /// For each context, each symbol's normalized frequency. That of an escape is never 0.
    frequencies: Vec<Vec<u16>>,
    /// Built on first use, as most reads need few of a model's columns.
    decoding: OnceLock<Vec<Transition>>,
    encoding: OnceLock<Encoding>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Transition {
    base: u16,
    bits: u8,
    symbol: u8,
}

#[derive(Debug)]
struct Encoding {
    /// A hash table of the frequent numbers' symbols, which training keeps free of collisions.
    slots: Box<[u8; 1 << SLOT_LOG]>,
    /// For each context and symbol.
    steps: Vec<[Step; MAX_SYMBOLS]>,
    /// For each context, the states of one symbol after those of the one before.
    states: Vec<u16>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Step {
    /// The frequent number that the symbol stands for, if it has states in this context.
    number: Option<i64>,
    /// Added to a state, this gives in its high half how many bits the state must emit.
    delta_bits: u32,
    /// Added to the rest of the state, this gives the index of the next one.
    delta_index: u32,
}

#[inline]
fn hash_slot(number: i64) -> usize {
    ((number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_LOG)) as usize
}

#[inline]
fn bit_length(number: i64) -> usize {
    zigzag(number).bit_width() as usize
}

impl AnsCoder {
    /// Trains a coder on `tokens`. Also returns an estimate of their encoded size in bits.
    pub fn train(tokens: &[Token], contexts: usize) -> (AnsCoder, f64) {
        let mut seen = FxHashMap::<i64, u32>::default();
        let mut small_counts = [0; 256];
        for token in tokens {
            match small_counts.get_mut(zigzag(token.number) as usize) {
                Some(count) => *count += 1,
                None => *seen.entry(token.number).or_default() += 1,
            }
        }
        seen.extend((0..).map(unzigzag).zip(small_counts).filter(|&(_, count)| count > 0));
        let lengths = seen.keys().map(|&number| bit_length(number));
        // One bucket to spare, for numbers a little larger than the sample has.
        let max_length = lengths.filter(|&length| length < MAX_BUCKETS).max().unwrap_or(0);
        let buckets = (max_length + 2).min(MAX_BUCKETS);

        // A rarer number would take a state from the others, for more than it saves.
        let min_count = (tokens.len() >> 13).max(3) as u32;
        let mut frequent = Vec::from_iter(seen.into_iter().filter(|it| it.1 >= min_count));
        frequent.sort_unstable_by_key(|&(number, count)| (Reverse(count), number));
        let mut is_occupied = [false; 1 << SLOT_LOG];
        frequent
            .retain(|&(number, _)| !std::mem::replace(&mut is_occupied[hash_slot(number)], true));
        let numbers: Vec<i64> =
            frequent.iter().take(MAX_NUMBERS).map(|&(number, _)| number).collect();

        let symbols = numbers.len() + buckets + 1;
        // Many large tables would not stay in the cache.
        let max_log = *TABLE_LOGS.end() - u32::from(contexts > 3);
        let table_log = (symbols.ilog2() + 5).clamp(*TABLE_LOGS.start(), max_log);
        let mut coder = AnsCoder::new(numbers, buckets, table_log, Vec::new());
        let slots = coder.build_slots();
        let mut counts = vec![vec![0_u32; symbols]; contexts];
        let mut bits = 16.0 * coder.numbers.len() as f64;
        for token in tokens {
            let symbol = coder.find_symbol(&slots, token.number).unwrap_or_else(|| {
                let (symbol, extra_bits) = coder.get_escape(token.number);
                bits += f64::from(extra_bits);
                symbol
            });
            counts[usize::from(token.context)][symbol] += 1;
        }
        for counts in counts {
            let frequencies = normalize_counts(&counts, coder.numbers.len(), 1 << table_log);
            let used = counts.iter().zip(&frequencies).filter(|(count, _)| **count > 0);
            let cost = |frequency: u16| f64::from(table_log) - f64::from(frequency).log2();
            bits +=
                used.map(|(&count, &frequency)| f64::from(count) * cost(frequency)).sum::<f64>();
            coder.frequencies.push(frequencies);
        }
        (coder, bits)
    }

    fn new(
        numbers: Vec<i64>,
        buckets: usize,
        table_log: u32,
        frequencies: Vec<Vec<u16>>,
    ) -> AnsCoder {
        let (decoding, encoding) = Default::default();
        AnsCoder { numbers, buckets, table_log, frequencies, decoding, encoding }
    }

    pub fn get_context_count(&self) -> usize {
        self.frequencies.len()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_varint(self.table_log.into());
        out.put_count(self.buckets);
        out.put_count(self.numbers.len());
        self.numbers.iter().for_each(|&number| out.put_signed(number));
        self.frequencies.iter().flatten().for_each(|&frequency| out.put_varint(frequency.into()));
    }

    pub fn read(reader: &mut Reader, contexts: usize) -> Parsed<AnsCoder> {
        let table_log = reader.count(*TABLE_LOGS.end() as usize)? as u32;
        ensure(TABLE_LOGS.contains(&table_log), "a coding table is too small")?;
        let buckets = reader.count(MAX_BUCKETS)?;
        let numbers = (0..reader.count(MAX_NUMBERS)?).map(|_| reader.signed());
        let numbers: Vec<i64> = numbers.collect::<Parsed<_>>()?;
        let table = |_| {
            let frequencies =
                (0..=numbers.len() + buckets).map(|_| Ok(reader.count(1 << table_log)? as u16));
            let frequencies: Vec<u16> = frequencies.collect::<Parsed<_>>()?;
            let total: usize = frequencies.iter().map(|&frequency| usize::from(frequency)).sum();
            ensure(total == 1 << table_log, "a coding table's frequencies do not sum to its size")?;
            Ok(frequencies)
        };
        let frequencies = (0..contexts).map(table).collect::<Parsed<_>>()?;
        Ok(AnsCoder::new(numbers, buckets, table_log, frequencies))
    }

    fn build_slots(&self) -> Box<[u8; 1 << SLOT_LOG]> {
        let mut slots = Box::new([u8::MAX; 1 << SLOT_LOG]);
        self.numbers
            .iter()
            .zip(0..)
            .for_each(|(&number, symbol)| slots[hash_slot(number)] = symbol);
        slots
    }

    #[inline]
    fn find_symbol(&self, slots: &[u8; 1 << SLOT_LOG], number: i64) -> Option<usize> {
        let symbol = usize::from(slots[hash_slot(number)]);
        (self.numbers.get(symbol) == Some(&number)).then_some(symbol)
    }

    /// The symbol for a number that has none of its own, and how many bits follow it.
    #[inline]
    fn get_escape(&self, number: i64) -> (usize, u32) {
        match bit_length(number) {
            length if length < self.buckets => {
                (self.numbers.len() + length, length.saturating_sub(1) as u32)
            }
            _ => (self.numbers.len() + self.buckets, 64),
        }
    }

    #[inline]
    fn decoding(&self) -> &[Transition] {
        self.decoding.get_or_init(|| build_transitions(&self.frequencies, self.table_log))
    }

    fn encoding(&self) -> &Encoding {
        self.encoding.get_or_init(|| {
            let size = 1_usize << self.table_log;
            let mut steps = vec![[Step::default(); MAX_SYMBOLS]; self.frequencies.len()];
            let mut states = Vec::with_capacity(size * self.frequencies.len());
            for (frequencies, steps) in self.frequencies.iter().zip(&mut steps) {
                let mut next = Vec::with_capacity(frequencies.len());
                for (symbol, (&frequency, step)) in frequencies.iter().zip(steps).enumerate() {
                    next.push(states.len());
                    if frequency > 0 {
                        let max_bits = self.table_log - frequency.ilog2();
                        *step = Step {
                            number: self.numbers.get(symbol).copied(),
                            delta_bits: (max_bits << 16)
                                .wrapping_sub(u32::from(frequency) << max_bits),
                            delta_index: (states.len() as u32).wrapping_sub(frequency.into()),
                        };
                        states.resize(states.len() + usize::from(frequency), 0);
                    }
                }
                for (state, symbol) in (size..).zip(spread_symbols(frequencies, size)) {
                    states[next[usize::from(symbol)]] = state as u16;
                    next[usize::from(symbol)] += 1;
                }
            }
            Encoding { slots: self.build_slots(), steps, states }
        })
    }

    /// Returns the code of `tokens`, which is a part of `buffer`. No tokens give no bytes.
    #[inline]
    pub fn encode<'a>(&self, tokens: &[Token], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if tokens.is_empty() { &[] } else { encode_tokens(self, tokens, buffer) }
    }

    /// Starts decoding `stream`. Any bytes decode to some numbers, so integrity depends on the
    /// chunk's checksum.
    #[inline(always)]
    pub fn decoder<'a>(&'a self, stream: &'a [u8]) -> Decoder<'a> {
        let mut bits = BitReader::new(stream);
        let pair = [bits.take(self.table_log) as usize, bits.take(self.table_log) as usize];
        let (numbers, table) = (&self.numbers, self.decoding());
        Decoder { numbers, buckets: self.buckets, table, table_log: self.table_log, pair, bits }
    }
}

/// Builds the decoding table of each context, which is much of the time of a short read.
#[multiversion(targets("x86_64+lzcnt+bmi2"))]
fn build_transitions(frequencies: &[Vec<u16>], table_log: u32) -> Vec<Transition> {
    let size = 1_usize << table_log;
    let mut table = vec![Transition::default(); size * frequencies.len()];
    for (frequencies, table) in frequencies.iter().zip(table.chunks_mut(size)) {
        let mut next = [0_u32; MAX_SYMBOLS];
        next.iter_mut().zip(frequencies).for_each(|(rank, &frequency)| *rank = frequency.into());
        for (transition, symbol) in table.iter_mut().zip(spread_symbols(frequencies, size)) {
            let rank = next[usize::from(symbol)];
            next[usize::from(symbol)] += 1;
            let bits = rank.leading_zeros() - (size as u32).leading_zeros();
            *transition = Transition {
                base: ((rank << bits) - size as u32) as u16,
                bits: bits as u8,
                symbol,
            };
        }
    }
    table
}

#[multiversion(targets("x86_64+bmi1+bmi2"))]
fn encode_tokens<'a>(coder: &AnsCoder, tokens: &[Token], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    /// The bits of a state, and 64 more.
    const MAX_TOKEN_BYTES: usize = 10;
    let mut writer = BitWriter::new(buffer, (tokens.len() + 1) * MAX_TOKEN_BYTES);
    let Encoding { slots, steps, states } = coder.encoding();
    let (slots, steps, states) = (&**slots, &steps[..], &states[..]);
    let encode = std::convert::identity(
        #[inline(always)]
        |writer: &mut BitWriter, state: u32, Token { context, number }: Token| {
            let steps = &steps[usize::from(context)];
            let mut step = &steps[usize::from(slots[hash_slot(number)])];
            if step.number != Some(number) {
                std::hint::cold_path();
                let (symbol, extra_bits) = coder.get_escape(number);
                writer.flush();
                writer.prepend(zigzag(number) >> 32, extra_bits.saturating_sub(32));
                writer.flush();
                writer.prepend(zigzag(number), extra_bits.min(32));
                writer.flush();
                step = &steps[symbol];
            }
            let bits = state.wrapping_add(step.delta_bits) >> 16;
            writer.prepend(state.into(), bits);
            u32::from(states[(state >> bits).wrapping_add(step.delta_index) as usize])
        },
    );
    // The two states alternate.
    let (mut last, mut next) = (1_u32 << coder.table_log, 1_u32 << coder.table_log);
    let (first, pairs) = tokens.as_rchunks();
    for &[earlier, later] in pairs.iter().rev() {
        next = encode(&mut writer, next, later);
        last = encode(&mut writer, last, earlier);
        writer.flush();
    }
    if let &[token] = first {
        (last, next) = (encode(&mut writer, next, token), last);
    }
    writer.prepend(next.into(), coder.table_log);
    writer.prepend(last.into(), coder.table_log);
    writer.finish()
}

pub(super) struct Decoder<'a> {
    numbers: &'a [i64],
    buckets: usize,
    table: &'a [Transition],
    table_log: u32,
    /// Two interleaved states, for instruction-level parallelism.
    pair: [usize; 2],
    bits: BitReader<'a>,
}

impl Decoder<'_> {
    /// Sets `sums` to the wrapping running sum of the next numbers. It equals repeated calls of
    /// [`Decoder::next`], but reads the bits of four frequent numbers at once.
    #[inline(always)]
    pub fn accumulate(&mut self, context: u8, sums: &mut [i32]) {
        let (mut row, mut sum) = (0, 0_i32);
        while row < sums.len() {
            let Decoder { numbers, mut pair, mut bits, .. } = *self;
            let table = &self.table[usize::from(context) << self.table_log..];
            'groups: while let Some(group) = sums.get_mut(row..row + 4)
                && let Some(mut word) = bits.peek()
            {
                for (lane, output) in group.iter_mut().enumerate() {
                    let transition = table[pair[lane % 2]];
                    let Some(&number) = numbers.get(usize::from(transition.symbol)) else {
                        std::hint::cold_path();
                        pair = [pair[lane % 2], pair[1 - lane % 2]];
                        break 'groups;
                    };
                    let count = u32::from(transition.bits) % 64;
                    pair[lane % 2] =
                        usize::from(transition.base) + (word & ((1 << count) - 1)) as usize;
                    word >>= count;
                    bits.skip(count);
                    sum = sum.wrapping_add(number as i32);
                    (*output, row) = (sum, row + 1);
                }
            }
            (self.pair, self.bits) = (pair, bits);
            if let Some(output) = sums.get_mut(row) {
                sum = sum.wrapping_add(self.next(context) as i32);
                (*output, row) = (sum, row + 1);
            }
        }
    }

    #[inline(always)]
    pub fn next(&mut self, context: u8) -> i64 {
        let [state, other] = self.pair;
        let transition = self.table[(usize::from(context) << self.table_log) + state];
        let bits = self.bits.take(transition.bits.into()) as usize;
        self.pair = [other, usize::from(transition.base) + bits];
        if let Some(&number) = self.numbers.get(usize::from(transition.symbol)) {
            return number;
        }
        unzigzag(match usize::from(transition.symbol) - self.numbers.len() {
            length if length == self.buckets => self.bits.take(32) | self.bits.take(32) << 32,
            0 => 0,
            length => 1 << (length - 1) | self.bits.take(length as u32 - 1),
        })
    }
}

/// Divides `size` states in proportion to `counts`. A symbol that was seen, or that lies at or
/// after `first_escape`, gets at least one.
fn normalize_counts(counts: &[u32], first_escape: usize, size: usize) -> Vec<u16> {
    let is_needed = |symbol: usize| counts[symbol] > 0 || symbol >= first_escape;
    let total = counts.iter().map(|&count| count as usize).sum::<usize>().max(1);
    let is_rare = |symbol: usize| is_needed(symbol) && counts[symbol] as usize * size < total;
    let available = size - (0..counts.len()).filter(|&symbol| is_rare(symbol)).count();
    let mut frequencies: Vec<usize> = (0..counts.len())
        .map(|symbol| (counts[symbol] as usize * available / total).max(is_needed(symbol).into()))
        .collect();
    let mut order: Vec<usize> = (0..counts.len()).filter(|&symbol| is_needed(symbol)).collect();
    order.sort_by_key(|&symbol| Reverse(counts[symbol]));
    // The rounding error is distributed among the most frequent symbols.
    let mut assigned: usize = frequencies.iter().sum();
    for &symbol in order.iter().cycle() {
        if assigned < size {
            let increment = ((size - assigned) * frequencies[symbol] / assigned).max(1);
            frequencies[symbol] += increment;
            assigned += increment;
        } else if assigned == size {
            break;
        } else if frequencies[symbol] > 1 {
            frequencies[symbol] -= 1;
            assigned -= 1;
        }
    }
    frequencies.into_iter().map(|frequency| frequency as u16).collect()
}

/// Each state's symbol. The stride is odd, so it reaches every state once.
fn spread_symbols(frequencies: &[u16], size: usize) -> Vec<u8> {
    let mut symbols = vec![0; size];
    let mut state = 0;
    for (symbol, &frequency) in frequencies.iter().enumerate() {
        for _ in 0..frequency {
            symbols[state] = symbol as u8;
            state = (state + size / 2 + size / 8 + 3) & (size - 1);
        }
    }
    symbols
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn tokens_round_trip_with_any_training_sample() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..300 {
            let contexts = rng.random_range(1..18);
            let tokens = |rng: &mut StdRng| {
                let (shift, len) = (rng.random_range(0..64), rng.random_range(0..3000));
                let token = |_| Token {
                    context: rng.random_range(0..contexts),
                    number: rng.random::<i64>() >> rng.random_range(shift..64),
                };
                (0..len).map(token).collect::<Vec<_>>()
            };
            let (sample, others) = (tokens(&mut rng), tokens(&mut rng));
            let (coder, _) = AnsCoder::train(&sample, contexts.into());
            let mut stored = Vec::new();
            coder.write(&mut stored);
            let read = AnsCoder::read(&mut Reader(&stored), contexts.into()).unwrap();
            for tokens in [sample, others] {
                let mut buffer = Vec::new();
                let mut decoder = read.decoder(coder.encode(&tokens, &mut buffer));
                assert!(tokens.iter().all(|token| decoder.next(token.context) == token.number));
            }
        }
    }

    #[test]
    fn encoded_size_of_skewed_tokens_approaches_entropy() {
        let mut rng = StdRng::seed_from_u64(2);
        let token = |_| Token { context: 0, number: rng.random_bool(0.1).into() };
        let tokens: Vec<_> = (0..80_000).map(token).collect();
        let mut buffer = Vec::new();
        let stream = AnsCoder::train(&tokens, 1).0.encode(&tokens, &mut buffer);
        // One in ten has 0.469 bits of entropy.
        assert!((4_600..5_100).contains(&stream.len()), "{}", stream.len());
    }
}
