use std::fs;
use std::io::{self, Write};
use std::path::Path;

use daybook_io::AtomicFileOptions;

const OPTIONS: AtomicFileOptions = AtomicFileOptions::new("draft-").with_suffix(".part");

fn list_file_names(directory: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().display().to_string())).collect()
}

#[test]
fn write_replaces_destination_only_on_success() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("output");
    fs::write(&path, "old").unwrap();

    let result = OPTIONS.write(&path, |file| {
        file.write_all(b"partial")?;
        Err::<(), _>(io::Error::other("injected"))
    });
    assert_eq!(result.unwrap_err().to_string(), "injected");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(list_file_names(directory.path()).unwrap(), ["output"]);

    let read_during_write = OPTIONS.write(&path, |file| {
        file.write_all(b"new")?;
        fs::read(&path)
    });
    assert_eq!(read_during_write.unwrap(), b"old");
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(list_file_names(directory.path()).unwrap(), ["output"]);
}

#[test]
fn failed_commit_deletes_temp_file() {
    let directory = tempfile::tempdir().unwrap();
    let (_, pending_file) = OPTIONS.create_in(directory.path()).unwrap();
    let [name] = &list_file_names(directory.path()).unwrap()[..] else { panic!("expected 1 file") };
    assert!(name.starts_with("draft-") && name.ends_with(".part"), "{name}");
    assert!(pending_file.commit(&directory.path().join("missing/output")).is_err());
    assert!(list_file_names(directory.path()).unwrap().is_empty());
}

#[cfg(unix)]
#[test]
fn file_has_default_permissions_unless_private() {
    use std::os::unix::fs::PermissionsExt;

    let directory = tempfile::tempdir().unwrap();
    let get_mode = |file: fs::File| file.metadata().unwrap().permissions().mode() & 0o777;
    let default_mode = get_mode(fs::File::create(directory.path().join("default")).unwrap());
    assert_eq!(get_mode(OPTIONS.create_in(directory.path()).unwrap().0), default_mode);
    assert_eq!(get_mode(OPTIONS.with_private_mode().create_in(directory.path()).unwrap().0), 0o600);
}
