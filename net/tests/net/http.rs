use std::assert_matches;
use std::io::Read;
use std::time::{Duration, Instant, UNIX_EPOCH};

use daybook_net::{Error, ErrorKind, Http, Policy, Span, Validators};
use daybook_testkit::Fault;

use crate::{create_test_policy, generate_content, serve};

fn http() -> Http {
    Http::new(create_test_policy()).unwrap()
}

fn fetch(http: &Http, url: &str) -> Result<Vec<u8>, Error> {
    http.get(url)?.into_vec(u64::MAX)
}

#[test]
fn concurrent_downloads_send_the_user_agent() {
    let (data, http) = (generate_content(300_000), http());
    let (server, _directory) = serve("f", &data);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut bytes = Vec::new();
                http.get(&server.url("f")).unwrap().read_to_end(&mut bytes).unwrap();
                assert_eq!(bytes, data);
            });
        }
    });
    assert_eq!(server.bytes_sent(), 4 * data.len());
    assert!(server.requests()[0].headers["user-agent"].starts_with("daybook/"));
}

#[test]
fn calls_work_from_inside_an_async_task() {
    let (server, _directory) = serve("f", b"abc");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let http = http();
        for _ in 0..200 {
            assert_eq!(http.get_range(&server.url("f"), 1..2).unwrap(), b"b");
        }
    });
}

#[test]
fn missing_file_is_distinguished_from_failure() {
    let (server, _directory) = serve("f", b"abc");
    let http = http();
    assert!(fetch(&http, &server.url("g")).unwrap_err().is_absent());
    assert_eq!(http.stat(&server.url("g")).unwrap(), None);
    assert_eq!(http.stat(&server.url("f")).unwrap().unwrap().len, Some(3));
    for (status, requests) in [(403, 1), (503, 3)] {
        server.clear_faults();
        server.clear_log();
        server.inject_persistent_fault("f", Fault::Status(status));
        let error = fetch(&http, &server.url("f")).unwrap_err();
        assert!(!error.is_absent() && error.to_string().contains(&status.to_string()), "{error}");
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn retry_after_is_honoured_up_to_max_backoff() {
    let (server, _directory) = serve("f", b"abc");
    server.inject_fault("f", 1, Fault::RetryAfter(429, "1".into()));
    let start = Instant::now();
    assert_eq!(fetch(&http(), &server.url("f")).unwrap(), b"abc");
    assert!(start.elapsed() >= Duration::from_secs(1));
    server.inject_fault("f", 1, Fault::RetryAfter(503, "Fri, 01 Jan 2100 00:00:00 GMT".into()));
    assert_matches!(fetch(&http(), &server.url("f")).unwrap_err().kind, ErrorKind::Status(_));
}

#[test]
fn rate_limit_gives_the_delay_of_the_exhausted_quota() {
    let (server, _directory) = serve("f", b"abc");
    // A delay beyond the policy's maximum fails the request at once.
    for (header, is_retried) in [
        (r#""resolvers";r=0;t=290"#, false),
        (r#""day";r=7;t=9000, "burst"; r=0; t=0"#, true),
        (r#""day";r=0;t=9000, "burst";r=0;t=0"#, false),
        ("t=;r", true),
    ] {
        server.inject_fault("f", 1, Fault::RateLimit(header.into()));
        assert_eq!(fetch(&http(), &server.url("f")).is_ok(), is_retried, "{header}");
    }
}

#[test]
fn download_resumes_after_truncation_at_any_offset() {
    let (data, http) = (generate_content(40), http());
    let (server, _directory) = serve("f", &data);
    for quirk in [None, Some(Fault::NoEtag), Some(Fault::IgnoreRange)] {
        for cut in 0..data.len() {
            server.clear_faults();
            server.clear_log();
            quirk.iter().for_each(|quirk| server.inject_persistent_fault("f", quirk.clone()));
            server.inject_fault("f", 1, Fault::DisconnectAfter(cut));
            assert_eq!(fetch(&http, &server.url("f")).unwrap(), data, "{quirk:?} {cut}");
            let repeated = if quirk == Some(Fault::IgnoreRange) { cut } else { 0 };
            assert_eq!(server.bytes_sent(), data.len() + repeated);
        }
    }
}

#[test]
fn download_retries_only_while_it_makes_progress() {
    let data = generate_content(1000);
    let (server, _directory) = serve("f", &data);
    server.inject_persistent_fault("f", Fault::DisconnectAfter(100));
    assert_eq!(fetch(&http(), &server.url("f")).unwrap(), data);
    for fault in [Fault::IgnoreRange, Fault::NoValidators] {
        server.inject_persistent_fault("f", fault);
        let error = fetch(&http(), &server.url("f")).unwrap_err();
        assert!(error.to_string().contains("interrupted at byte 100"), "{error}");
    }
}

#[test]
fn download_fails_if_file_changes_before_resumption() {
    let (server, _directory) = serve("f", b"old old old");
    server.inject_fault("f", 1, Fault::DisconnectAfter(4));
    let mut download = http().get(&server.url("f")).unwrap();
    server.put("f", b"new new new");
    let error = download.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.downcast::<Error>().unwrap().kind, ErrorKind::Changed);
}

#[test]
fn request_to_unresponsive_server_times_out() {
    let data = generate_content(1000);
    let (server, _directory) = serve("f", &data);
    let policy =
        Policy { read_timeout: Duration::from_millis(300), retries: 20, ..create_test_policy() };
    for fault in [Fault::Stall, Fault::StallAfter(10)] {
        server.inject_fault("f", 1, fault);
        assert_eq!(fetch(&Http::new(policy).unwrap(), &server.url("f")).unwrap(), data);
    }
    server.inject_persistent_fault("f", Fault::Stall);
    let error = fetch(&Http::new(Policy { retries: 0, ..policy }).unwrap(), &server.url("f"));
    assert!(error.unwrap_err().to_string().contains("timed out"));
}

#[test]
fn span_returns_same_bytes_if_server_ignores_range() {
    let (data, http) = (generate_content(100), http());
    let (server, _directory) = serve("f", &data);
    let request = |span| http.request(&server.url("f")).span(span);
    for ignores in [false, true] {
        server.inject_fault("f", if ignores { usize::MAX } else { 0 }, Fault::IgnoreRange);
        for (span, range) in
            [(Span::From(70), 70..100), (Span::Range(5..9), 5..9), (Span::Range(90..200), 90..100)]
        {
            let download = request(span).send().unwrap();
            assert_eq!((download.info().len, download.ignored_range()), (Some(100), ignores));
            assert_eq!(download.into_vec(100).unwrap(), data[range]);
        }
        assert_eq!(request(Span::From(100)).send().err().unwrap().kind, ErrorKind::OutOfRange);
        let past_the_end = http.get_range(&server.url("f"), 90..101);
        assert_eq!(past_the_end.unwrap_err().kind, ErrorKind::OutOfRange);
        let either = request(Span::From(70)).or_whole().send().unwrap();
        assert_eq!(either.into_vec(100).unwrap(), data[if ignores { 0 } else { 70 }..]);
    }
}

#[test]
fn wrong_range_and_oversized_body_are_rejected() {
    let (server, _directory) = serve("f", &generate_content(100));
    server.inject_persistent_fault("f", Fault::WrongRange);
    let error = http().get_range(&server.url("f"), 10..20).unwrap_err();
    assert!(
        error.to_string().ends_with("requested bytes=10-19, but the server sent bytes 9-19/100")
    );
    let error = http().get(&server.url("f")).unwrap().into_vec(99).unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge(99));
}

#[test]
fn conditional_get_skips_unchanged_file() {
    let http = http();
    for has_etag in [true, false] {
        let (server, directory) = serve("f", b"one");
        server.inject_fault("f", if has_etag { 0 } else { usize::MAX }, Fault::NoEtag);
        let fetch = |known| http.request(&server.url("f")).send_if_changed(known).unwrap();
        let nothing = Validators::default();
        let known = fetch(&nothing).unwrap().info().validators.clone();
        assert!(fetch(&known).is_none());
        server.put("f", b"two");
        let file = std::fs::File::options().write(true).open(directory.path().join("f")).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(951_782_400)).unwrap();
        let changed = fetch(&known).unwrap();
        let time = changed.info().validators.last_modified.as_deref();
        assert_eq!(time, Some("Tue, 29 Feb 2000 00:00:00 GMT"));
        assert_eq!(changed.into_vec(3).unwrap(), b"two");
    }
}

#[test]
fn password_is_not_forwarded_on_redirect_or_printed() {
    let (old, _old_directory) = serve("other", b"");
    let (new, _new_directory) = serve("moved/f", b"abc");
    old.inject_persistent_fault("", Fault::RedirectTo(new.url("")));
    new.inject_fault("f", 1, Fault::RedirectTo(new.url("moved/")));
    let url = old.url("f?signature=hunter2").replace("://", "://me:hunter2@");
    assert_eq!(http().get(&url).unwrap().info().url, new.url("moved/f"));
    assert!(old.requests()[0].headers.contains_key("authorization"));
    assert_eq!(new.requests().len(), 2);
    for request in new.requests() {
        assert!(!request.headers.contains_key("authorization"), "{request:?}");
        assert!(!request.headers.contains_key("referer"));
    }
    new.inject_persistent_fault("", Fault::RedirectTo(new.url("")));
    let error = fetch(&http(), &url).unwrap_err();
    assert_eq!(error.to_string(), format!("{}: too many redirects", old.url("f")));
}
