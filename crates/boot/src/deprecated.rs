//! Released names that have since moved or changed.

/// The kernel's boot configuration.
pub mod bootconfig {
    /// Text such as `kernel.console = "ttyS0"`.
    #[deprecated(note = "use `tinplate_bootconfig::Bootconfig`")]
    pub type Bootconfig = tinplate_bootconfig::Bootconfig;
}
