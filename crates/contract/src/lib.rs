//! What an action declares about itself, and the parsers of its settings.
//!
//! An action declares its settings with clap, and adds the rest of its [`Contract`] beside them with
//! the attributes of [`DeclareAction`] and [`DeclareSetting`]:
//!
//! ```
//! use tinplate_contract::values::{Hostname, InterfaceAddress, MacAddress};
//! use tinplate_contract::{Constraint, DeclareAction, DeclareSetting, Purpose, Role};
//!
//! #[derive(clap::Parser)]
//! #[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
//! #[command(constraint = Constraint::requires("ADDRESS", &["MAC"], "it names the interface"))]
//! struct SetAddress {
//!     #[arg(long, env)]
//!     name: Hostname,
//!     #[arg(long, env)]
//!     address: Option<InterfaceAddress>,
//!     #[arg(long, env)]
//!     mac: Option<MacAddress>,
//!     #[arg(long, env, purpose = Purpose::DryRun)]
//!     dry_run: bool,
//! }
//! ```
//!
//! `--describe` prints the contract as JSON. The reference pages, `tinplate lint` and `tinplate run`
//! know an action only from that. Nothing here is tied to Linux, since lint runs anywhere.

mod constraint;
mod contract;
mod declare;
mod kind;
mod role;
pub mod values;

pub use constraint::{Constraint, Requirement, Violation};
pub use contract::{Contract, IntegerRange, Setting};
pub use declare::{DeclareAction, DeclareSetting};
pub use kind::ValueKind;
pub use role::{Purpose, Role};
