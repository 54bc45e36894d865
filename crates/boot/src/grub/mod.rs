//! grub.cfg, run as the script that it is.
//!
//! `lexer` and `parser` turn a script into commands. `interpreter` runs those on a `shell`, which
//! is GRUB's state, with the help of `expand` and `builtins`. `read` runs a config and then each
//! of its menu items, to learn what they boot. `edit` and `edit_bls` add kernel arguments.

mod blscfg;
mod btrfs;
mod budget;
mod builtins;
mod condition;
mod device_names;
mod devices;
pub mod dialect;
mod edit;
mod edit_bls;
mod environment;
mod expand;
mod interpreter;
mod item;
mod lexer;
mod options;
mod parser;
mod read;
mod search;
mod shell;
#[cfg(test)]
mod tests;

pub use self::edit::append_to_script;
pub use self::edit_bls::append_to_bls_entry;
pub use self::read::read_menu;
