//! No part of a password or token survives redaction, whatever characters surround it.

use daybook_net::{
    Address, Bucket, Http, check_address, check_no_credentials, contains_userinfo, redact,
    redact_message,
};
use daybook_testkit::Fault;
use rand::prelude::*;

use crate::{create_test_policy, serve};

const MARKER: &str = "SECRET";
const FRAGMENTS: [&str; 26] = [
    "/", "@", "?", "#", ":", " ", "\t", "\n", "%", "%2F", "%FF", "\\", "é", "密", "[", "]", "\"",
    "'", ",", "=", "://", ".", "12", "{", MARKER, MARKER,
];

/// Contains [`MARKER`] at least once, at any position.
fn generate_secret(rng: &mut StdRng) -> String {
    let count = rng.random_range(0..6);
    let mut parts = Vec::from_iter((0..count).map(|_| *FRAGMENTS.choose(rng).unwrap()));
    parts.insert(rng.random_range(0..=count), MARKER);
    parts.concat()
}

#[test]
fn random_credentials_are_removed_or_rejected_without_echo() {
    let schemes = [
        "http://",
        "HTTPS://",
        "ftp://",
        "git+https://",
        "s3://",
        "gs://",
        "file://",
        "http:/",
        " http://",
        "./http://",
        "",
    ];
    let mut rng = StdRng::seed_from_u64(0);
    let mut accepted_count = 0;
    for _ in 0..20_000 {
        let (scheme, secret) = (*schemes.choose(&mut rng).unwrap(), generate_secret(&mut rng));
        let is_http = ["http://", "HTTPS://"].contains(&scheme);
        let url = match rng.random_range(0..if is_http { 3 } else { 1 }) {
            0 => format!("{scheme}me:{secret}@127.0.0.1:1/data"),
            1 => format!("{scheme}{secret}@127.0.0.1:1/data"),
            _ => format!("{scheme}127.0.0.1:1/data?token={secret}"),
        };
        let redacted = redact(&url);
        let error = check_no_credentials(&url).unwrap_err();
        let checked = check_address(&url);
        assert!(!format!("{redacted} {error} {error:?} {checked:?}").contains(MARKER), "{url:?}");
        assert_eq!(redact(&redacted), redacted);
        if checked.is_ok() {
            accepted_count += 1;
            assert_eq!(redacted, format!("{scheme}127.0.0.1:1/data"), "{url:?}");
            // The HTTP client agrees about the host, so it sends the credentials to no other.
            let parsed = reqwest::Url::parse(&url).unwrap();
            assert_eq!(
                (parsed.authority().rsplit('@').next(), parsed.path()),
                (Some("127.0.0.1:1"), "/data")
            );
        }
    }
    assert!(accepted_count > 1000, "{accepted_count}");
}

#[test]
fn random_passwords_are_removed_from_messages() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let prefix =
            *["x", "1?", "1#", "12 ", "12x ", "12: ", "12, ", "12. "].choose(&mut rng).unwrap();
        let url = format!("http://me:{prefix}{}@127.0.0.1:1/data", generate_secret(&mut rng));
        for message in [format!("cannot read {url}: not found"), format!("{url:?} was not found")] {
            let redacted = redact_message(&message);
            assert!(!redacted.contains(MARKER) && redacted.ends_with("not found"), "{message:?}");
            assert!(prefix.ends_with(['?', '#']) || contains_userinfo(&message), "{message:?}");
        }
    }
}

#[test]
fn unquoted_url_loses_a_password_that_resembles_a_port_and_a_cause() {
    for password in ["12: x", "12, x", "12/a: x", ": x"] {
        let message = format!("cannot read http://me:{password}@127.0.0.1:1/data: not found");
        let redacted = redact_message(&message);
        let expected = if password.contains('/') { "***" } else { "127.0.0.1:1/data" };
        assert_eq!(redacted, format!("cannot read http://{expected}: not found"));
    }
}

#[test]
fn quoted_url_loses_a_password_that_starts_like_a_port() {
    let mut rng = StdRng::seed_from_u64(2);
    for _ in 0..5000 {
        let user = *["me", "my name", "127.0.0.1"].choose(&mut rng).unwrap();
        let prefix = *["", "12", "12: ", "12/a, ", "12' "].choose(&mut rng).unwrap();
        let url = format!("http://{user}:{prefix}{}@127.0.0.1:1/data", generate_secret(&mut rng));
        for message in [format!("cannot cast '{url}' to Int32"), format!("\"a {url}\" to Int32")] {
            let redacted = redact_message(&message);
            assert!(!redacted.contains(MARKER) && redacted.ends_with(" to Int32"), "{message:?}");
        }
    }
}

#[test]
fn locations_and_messages_without_credentials_are_unchanged() {
    for location in [
        "https://example.org/a%40b/",
        "http://[::1]:8080/data",
        "s3://bucket/a@b/2020-??#1:2.nc",
        "file:///data/a:b@c",
        "./12:00@noon.csv",
        "out/{level:03}@{0}.grib",
        "2020-01-01@2024-01-01T10:00",
        "tcp://head:8786",
    ] {
        assert_eq!(redact(location), location);
        check_no_credentials(location).unwrap();
    }
    for message in [
        "\"x\" is not a directory, or an http://, https://, s3:// or gs:// address",
        "http://127.0.0.1:8080/a.csv, line 3: \"a@b\" is not a number",
        "https://example.org:8443/a.csv, line 3: \"a@b\" is not a number",
        "http://127.0.0.1:8080: not found; ask a@example.org",
    ] {
        assert_eq!(redact_message(message), message);
        assert!(!contains_userinfo(message), "{message}");
    }
    assert!(!contains_userinfo("see https://example.org/@ann/post?id=1"));
}

#[test]
fn ambiguous_address_is_rejected_before_any_request() {
    let (server, _directory) = serve("f", b"abc");
    // As a URL, this names `server`; as typed, its port may be the start of a password.
    let url = server.url("SECRET@127.0.0.1:1/f");
    let error = Http::new(create_test_policy()).unwrap().get(&url).err().unwrap();
    assert!(error.to_string().starts_with("http://***: the credentials cannot be"), "{error}");
    assert!(server.requests().is_empty());
}

#[test]
fn credentials_in_a_redirect_do_not_reach_errors() {
    let (server, _directory) = serve("f", b"abc");
    for target in [
        "http://me:SECRET@127.0.0.1:1/",
        "ftp://me:SECRET@127.0.0.1:1/",
        "http://127.0.0.1:1/?SECRET",
    ] {
        server.clear_faults();
        server.inject_persistent_fault("f", Fault::RedirectTo(target.to_owned()));
        let error = Http::new(create_test_policy()).unwrap().get(&server.url("f")).err().unwrap();
        assert!(!format!("{error} {error:?}").contains(MARKER), "{error:?}");
    }
}

#[test]
fn credentials_in_bucket_settings_do_not_reach_errors() {
    for (name, value) in [
        ("AWS_ENDPOINT_URL", "http://me:SECRET@127.0.0.1:1"),
        ("AWS_ENDPOINT_URL", "http://me:SECRET é@127.0.0.1:1"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1/SECRET@127.0.0.1:1"),
        ("AWS_SESSION_TOKEN", "SECRET\n"),
        ("AWS_ACCESS_KEY_ID", "SECRET\n"),
    ] {
        let environment = [
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_ACCESS_KEY_ID", "made-up"),
            ("AWS_SECRET_ACCESS_KEY", MARKER),
            (name, value),
        ];
        let address = Address::parse("s3://b").unwrap();
        let bucket =
            Bucket::open_with(&address, &environment.into_iter().collect(), &create_test_policy());
        let error = bucket.and_then(|bucket| bucket.stat("f")).unwrap_err();
        assert!(!format!("{error} {error:?}").contains(MARKER), "{error:?}");
    }
}
