//! `tinplate render`, `lint` and `new` against the programs that they stand in for or feed.

mod go;
mod manifests;
mod own_action;
mod settings;
