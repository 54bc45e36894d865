//! What a script puts in GRUB's menu.

use super::parser::Block;
use crate::disk::BootFile;
use crate::menu::Linux;

/// A line of the menu. What it boots is known only once its body has been run.
pub struct Item {
    /// What its body gets as `$1`, `$2` and so on. The first is its title.
    pub arguments: Vec<String>,
    pub id: Option<String>,
    pub body: Block,
    pub kind: ItemKind,
    /// The file that holds its kernel arguments.
    pub file: BootFile,
}

impl Item {
    pub fn title(&self) -> Option<&str> {
        self.arguments.first().map(String::as_str)
    }
}

/// The command that made an item.
pub enum ItemKind {
    /// `menuentry`.
    Entry,
    /// `submenu`.
    Submenu,
    /// `blscfg`.
    Bls(BlsDetails),
}

/// What the body of an item made from a BLS entry does not say.
pub struct BlsDetails {
    /// Whether the entry names an EFI program, by `uki` or `efi`, in place of a kernel.
    pub is_efi_program: bool,
    /// If the entry's values are no valid script: what it would boot if they were plain text.
    pub as_plain_text: Option<Linux>,
}
