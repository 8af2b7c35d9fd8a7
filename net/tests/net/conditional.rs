//! Conditional writes against servers that enforce, ignore or reject them.

use std::assert_matches;

use daybook_net::{Bucket, ErrorKind};
use daybook_testkit::{MockBucket, Preconditions};

fn start_bucket() -> (MockBucket, Bucket) {
    let server = MockBucket::start();
    let bucket = crate::bucket::open("s3://b", server.environment());
    (server, bucket)
}

#[test]
fn probe_passes_in_three_requests_and_then_in_two() {
    let (server, bucket) = start_bucket();
    for expected_count in [3, 2, 2] {
        bucket.check_conditional_writes("probe").unwrap();
        assert_eq!(server.take_requests().len(), expected_count);
    }
}

#[test]
fn probe_fails_if_a_precondition_is_ignored_or_not_implemented() {
    for (preconditions, expected_cause) in [
        (Preconditions::Ignored, "ignores If-None-Match"),
        (Preconditions::IfMatchIgnored, "ignores If-Match"),
        (Preconditions::NotImplemented, "does not implement"),
    ] {
        let (server, bucket) = start_bucket();
        server.set_preconditions(preconditions);
        // The second check finds the probe object of the first.
        for _ in 0..2 {
            let kind = bucket.check_conditional_writes("probe").unwrap_err().kind;
            assert_matches!(kind, ErrorKind::NoConditionalWrites(cause) if cause.contains(expected_cause));
        }
    }
}

#[test]
fn compare_and_swap_rejects_stale_content() {
    let (server, bucket) = start_bucket();
    bucket.compare_and_swap("root", None, b"one").unwrap();
    bucket.compare_and_swap("root", Some(b"one"), b"two").unwrap();
    for stale in [None, Some(&b"one"[..])] {
        let error = bucket.compare_and_swap("root", stale, b"three").unwrap_err();
        assert_eq!(error.kind, ErrorKind::Conflict);
    }
    assert_eq!(server.objects()["root"], b"two");
    assert_eq!(server.take_requests()[0].headers["cache-control"], "no-cache");
}

#[test]
fn compare_and_swap_succeeds_if_its_retry_conflicts_with_its_first_request() {
    let (server, bucket) = start_bucket();
    for (expected, bytes) in [(None, b"one"), (Some(&b"one"[..]), b"two")] {
        server.fail_after_next_put("root");
        bucket.compare_and_swap("root", expected, bytes).unwrap();
        assert!(server.take_requests().iter().any(|request| request.status == 412));
    }
}

#[test]
fn compare_and_swap_distinguishes_a_faulty_server_from_a_concurrent_writer() {
    let (server, bucket) = start_bucket();
    server.set_preconditions(Preconditions::IfMatchAlwaysFails);
    bucket.compare_and_swap("root", None, b"one").unwrap();
    let error = bucket.compare_and_swap("root", Some(b"one"), b"two").unwrap_err();
    assert_matches!(error.kind, ErrorKind::NoConditionalWrites(_));
}
