//! The `foldback` command line.

mod agent;
mod command;
mod diagnostics;
mod editor;
mod exit;
mod history;
mod input;
mod options;
mod out_file;
mod page;
mod replay;
mod screen;
mod serve;
mod settings;
mod show;
mod signals;
mod spending;
mod terminal;
mod terminal_mode;
mod text;
mod usage;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches};

use command::Command;
use screen::Screen;

fn main() -> ExitCode {
    let screen = Screen::new();
    let typed = match Command::command().try_get_matches() {
        Ok(typed) => typed,
        Err(error) => return exit::unparsed(&error, &screen),
    };
    match execute(&typed, &screen) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => exit::report(&error, &screen),
    }
}

fn execute(typed: &ArgMatches, screen: &Screen) -> anyhow::Result<()> {
    let with_settings = settings::apply(Command::command(), typed, screen)?;
    let command = Command::from_arg_matches(&with_settings.try_get_matches()?)?;
    // The exporter blocks, so it is made and dropped outside the runtime.
    let _telemetry = diagnostics::install(screen, command.calls_a_model(), command.serving())?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.execute(screen));
    // A tool that hangs, or a read of the terminal, must not hold up the exit.
    runtime.shutdown_background();
    result
}
