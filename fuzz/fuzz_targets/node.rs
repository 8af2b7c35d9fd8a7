#![no_main]

use daybook_fuzz::{init_target, node};

libfuzzer_sys::fuzz_target!(init: init_target("node", node::create_seeds), |bytes: &[u8]| {
    node::run_input(bytes);
});
