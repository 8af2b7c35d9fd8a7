use std::assert_matches;
use std::io::{Read, Write};

use daybook_net::{Address, Bucket, ErrorKind};
use daybook_testkit::{Fault, FileServer, S3Server};

use crate::{create_test_policy, generate_content, serve};

pub fn open(url: &str, variables: Vec<(&str, String)>) -> Bucket {
    let environment = variables.into_iter().collect();
    Bucket::open_with(&Address::parse(url).unwrap(), &environment, &create_test_policy()).unwrap()
}

/// Points every address that a client could call at the test's own server.
fn get_loopback_settings(server: &FileServer) -> Vec<(&'static str, String)> {
    let base = server.url("").trim_end_matches('/').to_owned();
    ["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT", "GOOGLE_BASE_URL"]
        .map(|name| (name, base.clone()))
        .into()
}

fn open_with_credentials(server: &FileServer) -> Bucket {
    let mut variables = get_loopback_settings(server);
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    variables.extend(names.map(|name| (name, "hunter2".to_owned())));
    open("s3://b", variables)
}

#[test]
fn without_credentials_requests_go_unsigned_and_only_to_the_bucket() {
    let data = generate_content(1000);
    for url in ["s3://b", "gs://b"] {
        let (server, _directory) = serve("b/f", &data);
        let bucket = open(url, get_loopback_settings(&server));
        server.inject_fault("f", 1, Fault::DisconnectAfter(100));
        assert_eq!(bucket.get("f").unwrap().into_vec(1000).unwrap(), data);
        assert_eq!(bucket.get_range("f", 5..9).unwrap(), data[5..9]);
        assert_eq!(bucket.stat("f").unwrap().unwrap().len, 1000);
        assert_eq!(server.requests().len(), 4);
        for request in server.requests() {
            assert_eq!(request.path, "b/f");
            assert!(!request.headers.contains_key("authorization"), "{request:?}");
        }
    }
}

#[test]
fn credentials_neither_follow_a_redirect_nor_show_in_errors() {
    let (server, _directory) = serve("b/f", b"abc");
    let (other, _other_directory) = serve("b/f", b"abc");
    let bucket = open_with_credentials(&server);
    server.inject_fault("f", 1, Fault::RedirectTo(other.url("")));
    assert!(bucket.get("f").is_err());
    assert_eq!(server.requests()[0].headers["x-amz-security-token"], "hunter2");
    assert!(other.requests().is_empty());
    for status in [400, 403, 500] {
        let echo = "<Error><Code>ExpiredToken</Code><Token-0>hunter2</Token-0></Error>";
        server.clear_faults();
        server.inject_persistent_fault("f", Fault::Page(status, echo.into()));
        let error = bucket.get("f").err().unwrap();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains("ExpiredToken") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn html_response_to_list_request_fails() {
    let (server, _directory) = serve("b/f", b"abc");
    let error = open_with_credentials(&server).list("").unwrap_err();
    assert!(error.to_string().contains("web page"), "{error}");
}

#[test]
fn bucket_operations_work_on_seaweedfs() {
    let Some(server) = S3Server::start() else { return };
    let bucket = open("s3://private", server.environment());
    check_get_list_and_delete(&bucket);
    check_conditional_put(&bucket);
    (0..2).for_each(|_| bucket.check_conditional_writes("probe").unwrap());
    check_atomic_upload(&bucket);

    open("s3://public", server.environment()).put("f", b"abc".to_vec()).unwrap();
    let anonymous = |url| open(url, vec![("AWS_ENDPOINT_URL", server.endpoint())]);
    assert_eq!(anonymous("s3://public").get_range("f", 0..3).unwrap(), b"abc");
    assert_matches!(anonymous("s3://private").list("").unwrap_err().kind, ErrorKind::Denied(_));
}

fn check_get_list_and_delete(bucket: &Bucket) {
    let keys = ["d/a b%20#?é.nc", "d/sub/c", "dx"];
    for key in keys {
        bucket.put(key, generate_content(100)).unwrap();
    }
    let listed: Vec<_> = bucket.list("d/").unwrap().into_iter().map(|object| object.key).collect();
    assert_eq!(listed, keys[..2]);
    let directory = bucket.list_children("d").unwrap();
    assert_eq!((directory.objects.len(), directory.directories), (1, vec!["d/sub".to_owned()]));
    assert_eq!(bucket.get_range(keys[0], 10..20).unwrap(), generate_content(100)[10..20]);
    for range in [90..101, 100..101] {
        assert_eq!(bucket.get_range("dx", range).unwrap_err().kind, ErrorKind::OutOfRange);
    }
    bucket.delete("dx").unwrap();
    bucket.delete("dx").unwrap();
    assert_eq!(bucket.stat("dx").unwrap(), None);
    assert!(bucket.get("dx").err().unwrap().is_absent());
}

fn check_conditional_put(bucket: &Bucket) {
    let put = |text: &str, expected| bucket.put_if("root", text.into(), expected);
    let first = put("one", None).unwrap();
    assert_eq!(put("two", None).unwrap_err().kind, ErrorKind::Conflict);
    let read = bucket.get("root").unwrap().object().version.clone();
    put("three", Some(&read)).unwrap();
    assert_eq!(put("four", Some(&first)).unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(bucket.get("root").unwrap().into_vec(10).unwrap(), b"three");
}

fn check_atomic_upload(bucket: &Bucket) {
    for data in [Vec::new(), generate_content(100_003).repeat(90)] {
        let mut dropped = bucket.upload("dropped").unwrap();
        dropped.write_all(&data).unwrap();
        drop(dropped);
        assert_eq!(bucket.stat("dropped").unwrap(), None);

        let key = format!("upload-{}", data.len());
        let mut upload = bucket.upload(&key).unwrap();
        upload.write_all(&data).unwrap();
        assert_eq!(bucket.stat(&key).unwrap(), None);
        upload.finish().unwrap();
        let mut read = Vec::new();
        bucket.get(&key).unwrap().read_to_end(&mut read).unwrap();
        assert!(read == data);
    }
}
