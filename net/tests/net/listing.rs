use std::assert_matches;

use daybook_net::{ErrorKind, Http, Lister, Result};
use daybook_testkit::Fault;

use crate::{create_test_policy, serve};

fn create_lister() -> Lister {
    Lister::new(Http::new(create_test_policy()).unwrap())
}

fn list_names(lister: &Lister, directory: &str) -> Result<Vec<String>> {
    let files = lister.list(directory, &|name| name.ends_with(".csv"))?;
    Ok(files.into_iter().map(|file| file.name).collect())
}

#[test]
fn index_page_lists_only_direct_children() {
    let (server, _directory) = serve("data/2023/a.csv", b"");
    let page = r#"<a href="?C=N">Name</a> <A HREF="/data/2023/c.csv">c</A> <a href=b.csv>b</a>
        <a href='./a.csv'><img></a> <a href="a.csv">a</a> <a href="../x.csv">x</a> <a href="old/y.csv">y</a>"#;
    server.inject_persistent_fault("data/2023/", Fault::Page(200, page.into()));
    assert_eq!(
        list_names(&create_lister(), &server.url("data/2023/")).unwrap(),
        ["a.csv", "b.csv", "c.csv"]
    );
}

#[test]
fn bucket_listing_is_detected_at_any_depth_and_paginated() {
    for bucket in ["", "oa/", "oa/noaa/"] {
        let (server, _directory) = serve("oa/noaa/2023/readme.txt", b"");
        let expected = ["a.csv", "b.csv", "c.csv", "d.csv", "e.csv"];
        expected.iter().for_each(|name| server.put(&format!("oa/noaa/2023/{name}"), name));
        server.emulate_bucket(bucket, 2);
        let lister = create_lister();
        assert_eq!(list_names(&lister, &server.url("oa/noaa/2023/")).unwrap(), expected);
        assert!(list_names(&lister, &server.url("oa/noaa/2024/")).unwrap_err().is_absent());
    }
}

#[test]
fn error_status_of_unrelated_probes_does_not_fail_listing() {
    let (server, _directory) = serve("oa/noaa/2023/a.csv", b"");
    server.emulate_bucket("oa/noaa/", 2);
    // The index page, and the two directories above the bucket.
    let attempt_count = create_test_policy().retries as usize + 1;
    server.inject_fault("", 3 * attempt_count, Fault::Status(502));
    let lister = create_lister();
    assert!(list_names(&lister, &server.url("oa/noaa/2022/")).unwrap_err().is_absent());
    assert_eq!(list_names(&lister, &server.url("oa/noaa/2023/")).unwrap(), ["a.csv"]);

    server.inject_persistent_fault("", Fault::Status(503));
    assert!(list_names(&create_lister(), &server.url("oa/noaa/2023/")).unwrap_err().is_outage());
}

#[test]
fn empty_index_page_fails_and_missing_directory_is_absent() {
    let (server, _directory) = serve("2023/readme.txt", b"");
    assert_matches!(
        list_names(&create_lister(), &server.url("2023/")).unwrap_err().kind,
        ErrorKind::NoListing(_)
    );
    assert!(list_names(&create_lister(), &server.url("2024/")).unwrap_err().is_absent());
}

#[test]
fn index_page_over_64_mib_is_rejected() {
    let (server, _directory) = serve("2023/a.csv", b"");
    server.inject_persistent_fault("2023/", Fault::Page(200, " ".repeat((64 << 20) + 1)));
    let error = list_names(&create_lister(), &server.url("2023/")).unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge(64 << 20));
}

#[test]
fn unterminated_pagination_fails() {
    let (server, _directory) = serve("2023/a.csv", b"");
    let page = "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>\
        <Contents><Key>2023/a.csv</Key></Contents></ListBucketResult>";
    server.inject_persistent_fault("", Fault::Page(200, page.into()));
    assert!(
        list_names(&create_lister(), &server.url("2023/"))
            .unwrap_err()
            .to_string()
            .contains("does not terminate")
    );
}
