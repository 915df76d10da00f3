//! Which options were typed as flags.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches};

/// Flatten it into a group of options where a flag means more than a setting does. It must be the
/// group's first field, since each field takes its value out of the matches.
#[derive(Clone, Debug)]
pub(crate) struct Typed(ArgMatches);

impl Typed {
    pub(super) fn new(matches: &ArgMatches) -> Self {
        Self(matches.clone())
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.0.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// The value of the option `id`, if it was typed.
    pub(crate) fn get<T: Clone + Send + Sync + 'static>(&self, id: &str) -> Option<&T> {
        self.0.get_one(id).filter(|_| self.has(id))
    }

    /// Whether `option` was typed, or a flag that cannot be used with it.
    pub(super) fn overrule(&self, option: &Arg, command: &Command) -> bool {
        let excludes = |one, other| command.get_arg_conflicts_with(one).contains(&other);
        let mut flags = command.get_arguments().filter(|flag| self.has(flag.get_id().as_str()));
        flags.any(|flag| flag == option || excludes(flag, option) || excludes(option, flag))
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self::new(matches))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::new(matches);
        Ok(())
    }
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
