//! `spec/README.md`: the notation, and the types that records are made of.

/// A cursor over the unread bytes.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(count);
        self.0 = rest;
        taken
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        self.take(N).try_into().unwrap()
    }

    pub fn byte(&mut self) -> u8 {
        self.take(1)[0]
    }

    /// A little-endian number of `width` bytes.
    pub fn fixed(&mut self, width: usize) -> u64 {
        self.take(width).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    pub fn flag(&mut self) -> bool {
        let byte = self.byte();
        assert!(byte < 2, "invalid flag {byte}");
        byte == 1
    }

    pub fn varint(&mut self) -> u64 {
        let byte = self.byte();
        let higher = if byte < 128 { 0 } else { self.varint() };
        assert!(byte < 128 || higher > 0, "overlong varint");
        higher << 7 | u64::from(byte & 127)
    }

    /// A `varint` that is a count or an offset.
    pub fn size(&mut self) -> usize {
        self.varint().try_into().unwrap()
    }

    pub fn signed(&mut self) -> i64 {
        unzigzag(self.varint())
    }

    pub fn uint(&mut self) -> usize {
        self.wide_uint().try_into().unwrap()
    }

    pub fn int(&mut self) -> i64 {
        unzigzag(self.wide_uint())
    }

    fn wide_uint(&mut self) -> u64 {
        let (number, minimum) = match self.byte() {
            small @ 0..=250 => (small.into(), 0),
            251 => (self.fixed(2), 251),
            252 => (self.fixed(4), 1 << 16),
            253 => (self.fixed(8), 1 << 32),
            other => panic!("invalid uint prefix {other}"),
        };
        assert!(number >= minimum, "overlong uint");
        number
    }

    pub fn text(&mut self) -> String {
        let length = self.uint();
        self.utf8(length)
    }

    pub fn utf8(&mut self, length: usize) -> String {
        str::from_utf8(self.take(length)).unwrap().to_owned()
    }

    pub fn option<T>(&mut self, item: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| item(self))
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.uint()).map(|_| item(self)).collect()
    }

    pub fn map<T>(&mut self, mut value: impl FnMut(&mut Self) -> T) -> Vec<(String, T)> {
        let entries = self.list(|input| (input.text(), value(input)));
        assert!(entries.is_sorted_by(|a, b| a.0 < b.0), "map keys are not sorted");
        entries
    }

    pub fn expect(&mut self, bytes: &[u8]) {
        assert_eq!(self.take(bytes.len()), bytes);
    }

    pub fn end(self) {
        assert!(self.0.is_empty(), "{} trailing bytes", self.0.len());
    }
}

pub fn unzigzag(code: u64) -> i64 {
    (code >> 1).cast_signed() ^ -(code & 1).cast_signed()
}

pub fn write_varint(output: &mut Vec<u8>, mut number: u64) {
    while number >= 128 {
        output.push(number as u8 | 128);
        number >>= 7;
    }
    output.push(number as u8);
}

pub fn write_signed(output: &mut Vec<u8>, number: i64) {
    write_varint(output, ((number << 1) ^ (number >> 63)).cast_unsigned());
}
