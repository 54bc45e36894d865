//! The built actions against real programs, block devices, Docker and virtual machines.
//!
//! Every test here is ignored by a plain `cargo test`. `cargo xtask test` builds what they need
//! and runs them. A name that starts with `case_` is a failure that was reported from the field.
#![cfg(test)]

mod arm64;
mod authoring;
mod boot;
mod codecs;
mod disks;
mod docker;
mod downloads;
mod first_boot;
mod fixture;
mod install;
mod judges;
mod kexec;
mod limits;
mod local;
mod long;
mod manual;
mod policy;
mod publish;
mod qcow2;
mod registry;
mod servers;
mod slow_zeros;
mod talos;
mod troubleshooting;
mod vm;
