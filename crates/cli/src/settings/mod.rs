//! What stands in for a flag that is not given: its variable, and then its line in `foldback.toml`.
//!
//! A setting is an option that clap already knows, under the name of its field. The arguments are
//! parsed twice. The first pass tells which flags were typed; the settings then become the defaults
//! of the other options, so that the second pass leaves each field with its final value.

mod file;
mod folders;
mod headers;
mod typed;

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args as _, Command};

pub(crate) use file::{FILE_NAME, read_with};
pub(crate) use folders::{config_folder, data_folder, make_data_folder};
pub(crate) use typed::Typed;

use crate::exit::usage;
use crate::screen::Screen;
use crate::{agent, serve};
use file::File;

/// The options of an agent that are flags and nothing else.
const ONLY_FLAGS: [&str; 2] = ["yes", "no_budget"];

/// Gives the subcommand that was `typed` its settings as defaults.
pub(crate) fn apply(cli: Command, typed: &ArgMatches, screen: &Screen) -> Result<Command> {
    let Some((name, flags)) = typed.subcommand() else { return Ok(cli) };
    let Some(subcommand) = cli.find_subcommand(name) else { return Ok(cli) };
    let known = names();
    let options = subcommand.get_arguments();
    let options = options.map(|option| (name_of(option, table_of(name, option)), option));
    let options: Vec<_> = options.filter(|(setting, _)| known.contains(setting)).collect();
    if options.is_empty() {
        return Ok(cli);
    }
    let mut files = File::read_all(typed.get_one::<PathBuf>("config"), &known, screen)?;
    let flags = Typed::new(flags);
    if options.iter().any(|(setting, _)| setting == "header") {
        headers::withhold(&mut files, &flags, screen);
    }
    let mut filled = subcommand.clone();
    for (setting, option) in options {
        if flags.overrule(option, subcommand) {
            continue;
        }
        let Some((place, values)) = look_up(&setting, option, &files) else { continue };
        check(option, &values).map_err(|cure| usage(format!("{place}: {cure}")))?;
        // Clap holds defaults as static strings.
        let values = values.into_iter().map(|value| -> &OsStr { value.leak() });
        filled = filled.mut_arg(option.get_id(), |option| option.default_values(values));
    }
    Ok(cli.mut_subcommand(name, |_| filled))
}

/// The names of all settings: an agent's options, and those of `serve` in its table.
fn names() -> Vec<String> {
    let agent = agent::Args::augment_args(Command::new(""));
    let serve = serve::Args::augment_args(Command::new(""));
    let agent = agent.get_arguments().filter(|it| !ONLY_FLAGS.contains(&it.get_id().as_str()));
    let serve = serve.get_arguments().filter(|option| !option.is_positional());
    let agent = agent.map(|option| name_of(option, ""));
    agent.chain(serve.map(|option| name_of(option, "serve."))).collect()
}

/// `usage` reads the store that `serve` writes.
fn table_of(subcommand: &str, option: &Arg) -> &'static str {
    match (subcommand, option.get_id().as_str()) {
        ("serve", _) | ("usage", "store") => "serve.",
        _ => "",
    }
}

fn name_of(option: &Arg, table: &str) -> String {
    format!("{table}{}", option.get_id()).replace('_', "-")
}

/// Where the setting is made, and its values as they would be typed.
fn look_up(setting: &str, option: &Arg, files: &[File]) -> Option<(String, Vec<OsString>)> {
    let name = format!("FOLDBACK_{}", setting.to_uppercase().replace(['-', '.'], "_"));
    if let Some(text) = variable(&name) {
        let values = match std::env::var_os(&name) {
            Some(path) if path.to_str().is_none() => vec![path],
            _ if is_list(option) => text.lines().map(Into::into).collect(),
            _ => vec![text.into()],
        };
        return Some((name, values));
    }
    let (file, entry) = files.iter().find_map(|file| Some((file, file.entries.get(setting)?)))?;
    let is_path = option.get_value_parser().type_id() == TypeId::of::<PathBuf>();
    let values = entry.values.iter().map(|value| match is_path {
        true => file.resolve(value).into(),
        false => value.into(),
    });
    Some((format!("{}: line {}: {setting}", file.path.display(), entry.line), values.collect()))
}

/// Tries the values on the option's parser. Clap's own message would quote one, and any may be a
/// secret, so the error is only what was expected.
fn check(option: &Arg, values: &[OsString]) -> Result<(), String> {
    if values.len() != 1 && !is_list(option) {
        return Err("expected one value".to_owned());
    }
    let parser = option.get_value_parser();
    let probe = Command::new("").arg(Arg::new("values").num_args(0..).value_parser(parser.clone()));
    let arguments = ["foldback".into(), "--".into()].into_iter().chain(values.iter().cloned());
    let Err(error) = probe.try_get_matches_from(arguments) else { return Ok(()) };
    Err(match (error.source(), parser.possible_values()) {
        (Some(cause), _) => cause.to_string(),
        (None, Some(choices)) => {
            let choices: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
            format!("expected one of {}", choices.join(", "))
        }
        (None, None) => error.kind().to_string(),
    })
}

fn is_list(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::Append)
}

/// The variable's value, unless it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
