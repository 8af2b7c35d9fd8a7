#![no_main]

use daybook_fuzz::{init_target, table};

libfuzzer_sys::fuzz_target!(init: init_target("table", table::create_seeds), |bytes: &[u8]| {
    table::run_input(bytes);
});
