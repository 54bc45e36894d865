//! `tinplate render` and `tinplate new` against the programs that they stand in for or feed.

mod go;
mod manifests;
