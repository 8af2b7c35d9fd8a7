#![no_main]

use daybook_fuzz::{grids, init_target};

libfuzzer_sys::fuzz_target!(init: init_target("netcdf", grids::netcdf_seeds), |bytes: &[u8]| {
    grids::netcdf(bytes);
});
