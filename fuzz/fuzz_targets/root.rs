#![no_main]

use daybook_fuzz::{init_target, root};

libfuzzer_sys::fuzz_target!(init: init_target("root", root::create_seeds), |bytes: &[u8]| {
    root::run_input(bytes);
});
