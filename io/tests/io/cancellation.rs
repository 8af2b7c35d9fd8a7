use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, thread};

use daybook_io::{CancellationToken, Cancelled};

#[test]
fn cancel_releases_resources_and_rejects_new_work() {
    let (token, resource) = (CancellationToken::default(), Arc::new(()));
    drop(token.release_on_cancel(Box::new(resource.clone())).unwrap());
    let _guard = token.release_on_cancel(Box::new(resource.clone())).unwrap();
    assert_eq!((token.check(), Arc::strong_count(&resource)), (Ok(()), 2));

    token.clone().cancel();
    assert_eq!((token.check(), Arc::strong_count(&resource)), (Err(Cancelled), 1));
    assert!(token.release_on_cancel(Box::new(resource.clone())).is_err());
    assert_eq!(Arc::strong_count(&resource), 1);
    assert_eq!(token.run_critical_section(|| ()), Err(Cancelled));
    assert_ne!(io::Error::from(Cancelled).kind(), io::ErrorKind::Interrupted);
}

#[test]
fn cancel_waits_for_running_critical_section() {
    let (token, resource) = (CancellationToken::default(), Arc::new(()));
    let _guard = token.release_on_cancel(Box::new(resource.clone())).unwrap();
    let has_cancel_returned = AtomicBool::new(false);
    thread::scope(|scope| {
        let operation = || {
            scope.spawn(|| {
                token.cancel();
                has_cancel_returned.store(true, SeqCst);
            });
            while !token.is_cancelled() {
                thread::yield_now();
            }
            (0..100).for_each(|_| thread::yield_now());
            (has_cancel_returned.load(SeqCst), Arc::strong_count(&resource))
        };
        assert_eq!(token.run_critical_section(operation), Ok((false, 2)));
    });
    assert_eq!(Arc::strong_count(&resource), 1);
}

#[test]
fn check_fails_after_check_limit() {
    let token = CancellationToken::with_check_limit(2);
    assert_eq!([(); 4].map(|()| token.check().is_ok()), [true, true, false, false]);
}
