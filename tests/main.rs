//! The built actions against real programs, block devices, Docker and virtual machines.
//!
//! Every test here is ignored by a plain `cargo test`. `cargo xtask test` builds what they need
//! and runs them.
#![cfg(test)]

mod arm64;
mod authoring;
mod boot;
mod codecs;
mod differential;
mod disks;
mod docker;
mod downloads;
mod early_zeroing;
mod first_boot;
mod fixture;
mod install;
mod kexec;
mod limits;
mod long;
mod manual;
mod policy;
mod publish;
mod qcow2;
mod registry;
mod run_in_docker;
mod run_in_vm;
mod talos;
mod troubleshooting;
