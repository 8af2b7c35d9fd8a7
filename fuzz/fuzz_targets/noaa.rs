#![no_main]

use daybook_fuzz::{init_target, noaa};

libfuzzer_sys::fuzz_target!(init: init_target("noaa", noaa::create_seeds), |bytes: &[u8]| {
    noaa::run_input(bytes);
});
