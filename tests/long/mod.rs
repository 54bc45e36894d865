//! Slow scenarios in virtual machines.

mod mirror;
