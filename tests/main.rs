//! The built actions against real programs, block devices, Docker and virtual machines.
//!
//! Every test here is ignored by a plain `cargo test`. `cargo xtask test` builds what they need
//! and runs them. A name that starts with `case_` is a failure that was reported from the field.
#![cfg(test)]

/// Declares tests that need the rig, each given a new [`Bench`].
macro_rules! rig_tests {
    ($($(#[doc = $doc:literal])* fn $name:ident($bench:ident) $body:block)*) => {$(
        $(#[doc = $doc])*
        #[test]
        #[ignore = "needs the rig; run `cargo xtask test`"]
        fn $name() {
            let $bench = &crate::bench::Bench::new();
            $body
        }
    )*};
}

mod arm64;
mod bench;
mod boot;
mod codecs;
mod desk;
mod disks;
mod docker;
mod downloads;
mod first_boot;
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
