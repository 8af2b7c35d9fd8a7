#![no_main]

use daybook_fuzz::{init_target, pack};

libfuzzer_sys::fuzz_target!(init: init_target("pack", pack::create_seeds), |bytes: &[u8]| {
    pack::run_input(bytes);
});
