//! GRUB, as `grub-emu`.
