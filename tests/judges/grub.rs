//! GRUB's scripts, quoting and kernel arguments, against `grub-emu`.
