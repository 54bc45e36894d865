//! Released names that have since moved or changed.

/// The kernel's boot configuration.
pub mod bootconfig {
    /// Text such as `kernel.console = "ttyS0"`.
    #[deprecated(note = "use `tinplate_bootconfig::Bootconfig`")]
    pub type Bootconfig = tinplate_bootconfig::Bootconfig;
}

/// Parses `WAIT_SECONDS`, where anything below 1 means at once.
#[deprecated(note = "use `tinplate_action::contract::values::delay`")]
pub fn wait_seconds(text: &str) -> Result<std::time::Duration, String> {
    tinplate_action::contract::values::delay(text)
}
