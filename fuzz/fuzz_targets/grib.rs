#![no_main]

use daybook_fuzz::{grids, init_target};

libfuzzer_sys::fuzz_target!(init: init_target("grib", grids::grib_seeds), |bytes: &[u8]| {
    grids::grib(bytes);
});
