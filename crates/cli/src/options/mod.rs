//! The groups of flags that commands share, and what each makes of its flags and the settings.

pub(crate) mod address;
pub(crate) mod amount;
mod budget;
mod instructions;
mod limits;
mod model;
mod prompt;
mod recordings;
mod setup;
mod storage;
mod toolbox;
mod tools;

pub(crate) use budget::{Allowance, Budget, Choice};
use instructions::Instructions;
pub(crate) use limits::{Limits, parse_price, set};
pub(crate) use model::Model;
pub(crate) use prompt::{Format, System};
pub(crate) use recordings::{CallNumber, Found};
pub(crate) use setup::Setup;
pub(crate) use storage::{Storage, check_location, is_address, quoted_location};
pub(crate) use toolbox::Toolbox;
use tools::Tools;
