//! `spec/storage.md`, "Packs", and the chunks of `spec/codecs.md`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Read;
use std::path::Path;

use super::bytes::{Input, write_varint};
use super::model::Model;
use super::node::{Columns, Node};
use super::records::{Address, Link, ListedPack, PACK_VERSION, PackId, Prefix};
use super::{Coverage, hash, hex};

const HEADER_SIZE: usize = 12;
const NONCE_SIZE: usize = 16;
const ENTRY_SIZE: usize = 28;

/// A chunk's byte range in its pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    offset: usize,
    length: usize,
}

/// Every object in a repository's packs, keyed by its recomputed address.
#[derive(Default)]
pub struct Objects {
    pub records: HashMap<Address, Vec<u8>>,
    pub nodes: HashMap<Address, Node>,
    /// The form in which a patch has an object.
    pub plain_chunks: HashMap<Prefix, Vec<u8>>,
}

impl Objects {
    pub fn read(
        directory: &Path,
        packs: &[ListedPack],
        extension: &str,
        coverage: &mut Coverage,
    ) -> Self {
        let (mut objects, mut chunks, mut hints) = (Self::default(), HashMap::new(), Vec::new());
        for listed in packs {
            let file =
                fs::read(directory.join(format!("{}.{extension}", hex(&listed.id)))).unwrap();
            assert_eq!((&hash(&file)[..16], file.len()), (&listed.id[..], listed.size));
            let mut pack = Pack {
                id: listed.id,
                file: &file,
                models: BTreeMap::new(),
                objects: &mut objects,
                hints: &mut hints,
                coverage,
            };
            let mut index = pack.read_listed_chunks();
            assert_eq!(index.len(), listed.objects);
            if extension == "index" {
                pack.read_segments(&mut index);
            }
            pack.check_layout(&index, listed.objects);
            chunks.insert(listed.id, index);
        }
        for (pack, extent, address) in hints {
            let is_correct = |index: &BTreeMap<_, _>| index.get(&extent) == Some(&address);
            assert!(chunks.get(&pack).is_none_or(is_correct), "incorrect hint");
        }
        objects
    }
}

struct Pack<'a> {
    id: PackId,
    file: &'a [u8],
    models: BTreeMap<Extent, Model>,
    objects: &'a mut Objects,
    hints: &'a mut Vec<(PackId, Extent, Address)>,
    coverage: &'a mut Coverage,
}

impl Pack<'_> {
    /// Decodes each chunk that the index lists, and returns their addresses.
    fn read_listed_chunks(&mut self) -> BTreeMap<Extent, Address> {
        assert_eq!(self.file[..HEADER_SIZE], [b"DAYBPACK", &PACK_VERSION[..]].concat());
        let (content, count) = self.file.split_last_chunk().unwrap();
        let index_start = content.len() - ENTRY_SIZE * u64::from_le_bytes(*count) as usize;
        let entries = content[index_start..].chunks(ENTRY_SIZE);
        assert!(entries.clone().map(|entry| &entry[..16]).is_sorted_by(|a, b| a < b));

        let mut addresses = BTreeMap::new();
        for mut entry in entries.map(Input) {
            let prefix = entry.take(16);
            let extent =
                Extent { offset: entry.fixed(8) as usize, length: entry.fixed(4) as usize };
            let (codec, body) = self.read_chunk(extent, Input(prefix).fixed(4) as u32);
            let (address, plain_chunk) = self.decode(codec, &body);
            self.objects.plain_chunks.insert(prefix.try_into().unwrap(), plain_chunk);
            assert_eq!(&address[..16], prefix, "the address of a chunk of codec {codec}");
            addresses.insert(extent, address);
        }
        addresses
    }

    /// Adds the chunks that only hints name.
    fn read_segments(&mut self, addresses: &mut BTreeMap<Extent, Address>) {
        for (_, extent, address) in self.hints.clone() {
            addresses.entry(extent).or_insert_with(|| {
                let (codec, body) = self.read_chunk(extent, Input(&address).fixed(4) as u32);
                assert_eq!(codec, 5, "the index lists all other objects");
                self.decode(codec, &body).0
            });
        }
    }

    fn check_layout(&mut self, addresses: &BTreeMap<Extent, Address>, entry_count: usize) {
        let index_start = self.file.len() - size_of::<u64>() - ENTRY_SIZE * entry_count;
        let mut extents = Vec::from_iter(addresses.keys().chain(self.models.keys()));
        extents.sort();
        let has_nonce = extents.first().is_some_and(|first| first.offset > HEADER_SIZE);
        self.coverage.record_if(has_nonce, "nonce");
        let start = HEADER_SIZE + if has_nonce { NONCE_SIZE } else { 0 };
        let end = extents.iter().fold(start, |end, extent| {
            assert_eq!(extent.offset, end, "chunks follow each other");
            end + extent.length
        });
        assert_eq!(end, index_start, "the index follows the chunks");
    }

    /// Returns a chunk's codec and decompressed body.
    fn read_chunk(&mut self, extent: Extent, crc_start: u32) -> (u8, Vec<u8>) {
        let mut input = Input(strip_crc(&self.file[extent.offset..][..extent.length], crc_start));
        let codec = input.byte();
        self.coverage.record(format!("codec {codec}"));
        if codec < 128 {
            return (codec, input.0.to_vec());
        }
        let mut dictionary = Vec::new();
        if codec >= 192 {
            let base = Extent { offset: input.size(), length: input.size() };
            assert!(codec - 192 <= 3 && self.file[base.offset] < 192, "invalid delta");
            (_, dictionary) = self.read_chunk(base, input.fixed(4) as u32);
        }
        let length = input.size();
        (codec % 64, decompress(input.0, &dictionary, length))
    }

    /// Returns the object's address and its plain chunk.
    fn decode(&mut self, codec: u8, body: &[u8]) -> (Address, Vec<u8>) {
        let mut input = Input(body);
        let with_plain_chunk = |leaf: Node| {
            let mut plain_chunk = vec![2];
            leaf.columns.write(&mut plain_chunk);
            (leaf, plain_chunk)
        };
        let (node, plain_chunk) = match codec {
            1 => {
                self.objects.records.insert(hash(body), body.to_vec());
                return (hash(body), [&[1], body].concat());
            }
            2 => with_plain_chunk(Node::leaf(Columns::read(&mut input))),
            3 => self.decode_branch(&mut input),
            5 => with_plain_chunk(self.decode_modelled_leaf(&mut input)),
            other => panic!("the index lists a chunk of codec {other}"),
        };
        input.end();
        (self.insert_node(node), plain_chunk)
    }

    fn insert_node(&mut self, node: Node) -> Address {
        let address = hash(&node.canonical_bytes());
        self.objects.nodes.insert(address, node);
        address
    }

    fn decode_modelled_leaf(&mut self, input: &mut Input) -> Node {
        let extent = Extent { offset: input.size(), length: input.size() };
        if !self.models.contains_key(&extent) {
            let (codec, body) = self.read_chunk(extent, 0);
            assert_eq!(codec, 4);
            self.models.insert(extent, Model::read(&body, self.coverage));
        }
        Node::leaf(self.models[&extent].decode_leaf(input, self.coverage))
    }

    /// Also returns the plain chunk.
    fn decode_branch(&mut self, input: &mut Input) -> (Node, Vec<u8>) {
        let (level, columns) = (input.byte(), Columns::read(input));
        let mut plain_chunk = vec![3, level];
        columns.write(&mut plain_chunk);
        plain_chunk.push(0);
        let mut packs = vec![self.id];
        packs.extend((0..input.size()).map(|_| input.array::<16>()));

        let (mut links, mut inline, mut hinted_end) = (Vec::new(), Vec::new(), 0_usize);
        for entry in 0..columns.rows.len() {
            let form = input.size();
            self.coverage.record(
                ["inline link", "link without a hint", "hint", "hint to another pack"][form.min(3)],
            );
            if form == 0 {
                assert_eq!(level, 0, "only a timeline's leaf has inline children");
                let row_count = input.size();
                inline.push((entry, row_count));
                plain_chunk.push(0);
                write_varint(&mut plain_chunk, row_count as u64);
                links.push(Link { address: Address::default(), level: 0 });
                continue;
            }
            let link = Link::read(input);
            links.push(link);
            plain_chunk.extend([&[1], &link.address[..], &[link.level]].concat());
            if form >= 2 {
                let offset = hinted_end.strict_add_signed(input.signed() as isize);
                let length = input.size();
                self.hints.push((packs[form - 2], Extent { offset, length }, link.address));
                hinted_end = offset + length;
            }
        }

        plain_chunk.extend(input.0);
        if !inline.is_empty() {
            let Columns { is_text, mut rows } = Columns::read(input);
            for (entry, count) in inline {
                let child =
                    Columns { is_text: is_text.clone(), rows: rows.drain(..count).collect() };
                links[entry].address = self.insert_node(Node::leaf(child));
            }
            assert!(rows.is_empty(), "inline rows belong to no child");
        }
        (Node { level, columns, links }, plain_chunk)
    }
}

/// Checks the `crc` at the end of `chunk`, and returns what precedes it.
pub fn strip_crc(chunk: &[u8], crc_start: u32) -> &[u8] {
    let (content, crc) = chunk.split_last_chunk().unwrap();
    let mut hasher = crc32fast::Hasher::new_with_initial(crc_start);
    hasher.update(content);
    assert_eq!(hasher.finalize(), u32::from_le_bytes(*crc), "a chunk's checksum");
    content
}

pub fn decompress(frame: &[u8], dictionary: &[u8], length: usize) -> Vec<u8> {
    let mut content = Vec::new();
    zstd::Decoder::with_ref_prefix(frame, dictionary).unwrap().read_to_end(&mut content).unwrap();
    assert_eq!(content.len(), length);
    content
}
