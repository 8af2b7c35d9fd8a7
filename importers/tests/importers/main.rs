//! Tests of whole imports into a temporary repository.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod archives;
mod cluster;
mod download;
mod ghcn;
mod ghcnh;
mod ghcnh_parquet;
mod history_model;
mod hourly;
mod hourly_variables;
mod properties;
mod real_ghcn;
mod real_isd;
mod removals;
mod resaved;
mod spans;
mod stations;
mod synthetic;
mod table_files;
mod temp_repository;
mod typed_input;
