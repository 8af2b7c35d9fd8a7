//! The root file with its features, a reflog segment, or a patch. The first byte selects which.

use memchr::memmem;

use crate::disk::{Disk, Files};
use crate::exercise::{exercise_index, exercise_pull, exercise_reflogs, exercise_repository};
use crate::samples::{HISTORY, INDEXED, find_file, update_checksum};

const ROOT: u8 = 0;
const INDEXED_ROOT: u8 = 1;
const SEGMENT: u8 = 2;
const PATCH: u8 = 3;

pub fn run_input(bytes: &[u8]) {
    let Some((kind, content)) = bytes.split_first() else { return };
    let [before, after] = &*HISTORY;
    let files = match kind % 4 {
        ROOT => replace_root(after, content),
        INDEXED_ROOT => return exercise_index(&replace_root(&INDEXED, content)),
        SEGMENT => replace_file(after, find_file(after, ".reflog"), content),
        _ => return exercise_pull(before, &replace_file(after, find_new_patch(), content)),
    };
    exercise_reflogs(&files);
    // These are slower, so each runs for one input in four.
    match content.iter().fold(0, |hash, byte| hash ^ byte) % 4 {
        0 => exercise_repository(&files),
        1 => exercise_pull(before, &files),
        _ => {}
    }
}

fn find_new_patch() -> &'static String {
    let [before, after] = &*HISTORY;
    let is_new_patch = |name: &&String| name.ends_with(".patch") && !before.contains_key(*name);
    after.keys().find(is_new_patch).expect("the last revision has a patch")
}

fn replace_root(files: &Files, content: &[u8]) -> Files {
    let (mut files, mut root) = (files.clone(), content.to_vec());
    update_checksum(&mut root);
    files.insert("root".into(), root);
    files
}

/// Replaces a file that is named after its hash, and that hash in the root file.
fn replace_file(files: &Files, name: &str, content: &[u8]) -> Files {
    let (old_hex, extension) = name.split_once('.').unwrap();
    let (id_len, mut root) = (old_hex.len() / 2, files["root"].clone());
    let (old_hash, new_hash) = (blake3::hash(&files[name]), blake3::hash(content));
    let start = memmem::find(&root, &old_hash.as_bytes()[..id_len]).unwrap();
    root[start..start + id_len].copy_from_slice(&new_hash.as_bytes()[..id_len]);
    let mut files = replace_root(files, &root);
    files.insert(format!("{}.{extension}", &new_hash.to_hex()[..2 * id_len]), content.to_vec());
    files
}

/// Appends the feature `retired`, which the simulated disk never needs.
fn add_retired_feature(root: &[u8]) -> Vec<u8> {
    let (mut root, name) = (root[..root.len() - 4].to_vec(), format!("{:032}.pack", 1));
    let first_feature = memmem::find(&root, b"\x07patches").unwrap();
    root[first_feature - 1] += 1;
    let record = [b"G\x01\x25", name.as_bytes(), b"\0"].concat();
    [&root[..], b"\x07retired", &[record.len() as u8], &record, &[0; 4]].concat()
}

pub fn create_seeds() -> Vec<Vec<u8>> {
    let files = &HISTORY[1];
    let root = add_retired_feature(&files["root"]);
    Disk::with(&replace_root(files, &root)).repository().unwrap();
    assert!(memmem::find(&root, b"\x06pruned").is_some(), "no revision was pruned");
    assert!(memmem::find(&INDEXED["root"], b"\x05index").is_some(), "there is no index");
    let contents = [
        (ROOT, &root),
        (INDEXED_ROOT, &INDEXED["root"]),
        (SEGMENT, &files[find_file(files, ".reflog")]),
        (PATCH, &files[find_new_patch()]),
    ];
    contents.map(|(kind, content)| [&[kind], &content[..]].concat()).into()
}
