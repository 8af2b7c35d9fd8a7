#![no_main]

use daybook_fuzz::{init_target, query};

libfuzzer_sys::fuzz_target!(init: init_target("query", query::create_seeds), |bytes: &[u8]| {
    query::run_input(bytes);
});
