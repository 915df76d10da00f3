//! What stands in for a flag that is not given: its variable, and then its line in `foldback.toml`.

mod file;
mod folders;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;

pub(crate) use file::read_with;
pub(crate) use folders::{config_folder, data_folder, make_data_folder};

use crate::exit::usage;
use crate::screen::Screen;
use file::File;

pub(crate) const FILE_NAME: &str = "foldback.toml";

/// The environment and the settings files. A setting has the name of its flag.
#[derive(Debug)]
pub(crate) struct Settings {
    /// The first to have a setting decides it.
    files: Vec<File>,
    /// The value of `--config`.
    flag: Option<PathBuf>,
}

impl Settings {
    /// Reads the file that the user named, or else their own and, below it, the working folder's.
    pub(crate) fn load(flag: Option<PathBuf>, screen: &Screen) -> Result<Self> {
        let named = flag.clone().or_else(|| raw_variable("FOLDBACK_CONFIG").map(Into::into));
        if let Some(named) = named {
            return Ok(Self { files: vec![File::read(&named)?], flag });
        }
        let own = config_folder().map(|folder| folder.join(FILE_NAME)).filter(|own| own.exists());
        let own = own.as_deref().map(File::read).transpose()?;
        let local = local_file(own.as_ref(), screen)?;
        Ok(Self { files: own.into_iter().chain(local).collect(), flag })
    }

    /// The file that another command must be given to have the same settings.
    pub(crate) fn flag(&self) -> Option<&Path> {
        self.flag.as_deref()
    }

    /// `flag`, or else the setting `name`.
    pub(crate) fn or<T>(&self, flag: Option<T>, name: &str) -> Result<Option<T>>
    where
        T: FromStr<Err: Display>,
    {
        if flag.is_some() {
            return Ok(flag);
        }
        let in_variable = variable(&variable_name(name)).map(|text| (variable_name(name), text));
        let in_file = || {
            let (file, values) = self.in_file(name)?;
            Some((format!("{}: {name}", file.path().display()), values.first()?.clone()))
        };
        let Some((place, text)) = in_variable.or_else(in_file) else { return Ok(None) };
        text.trim().parse().map(Some).map_err(|error| usage(format!("{place}: {error}")))
    }

    /// `flags` if there are any, or else the list `name`. A variable holds one item to a line.
    pub(crate) fn list_or(&self, flags: &[String], name: &str) -> Vec<String> {
        if !flags.is_empty() {
            return flags.to_vec();
        }
        let in_variable = variable(&variable_name(name));
        let in_variable = in_variable.map(|text| text.lines().map(str::to_owned).collect());
        in_variable.or_else(|| Some(self.in_file(name)?.1.to_vec())).unwrap_or_default()
    }

    /// `flags` if there are any, or else the paths `name`, if that is set at all.
    pub(crate) fn paths_or(&self, flags: &[PathBuf], name: &str) -> Option<Vec<PathBuf>> {
        if !flags.is_empty() {
            return Some(flags.to_vec());
        }
        raw_variable(&variable_name(name)).map(|path| vec![path.into()]).or_else(|| {
            let (file, values) = self.in_file(name)?;
            Some(values.iter().map(|value| file.resolve(value)).collect())
        })
    }

    pub(crate) fn path_or(&self, flag: Option<&PathBuf>, name: &str) -> Option<PathBuf> {
        flag.cloned().or_else(|| self.paths_or(&[], name)?.pop())
    }

    pub(crate) fn has_variable(&self, name: &str) -> bool {
        variable(&variable_name(name)).is_some()
    }

    fn in_file(&self, name: &str) -> Option<(&File, &[String])> {
        self.files.iter().find_map(|file| Some((file, file.get(name)?)))
    }
}

/// The working folder's file, if it is fit to use unasked. Anyone may have written it.
fn local_file(own: Option<&File>, screen: &Screen) -> Result<Option<File>> {
    let path = Path::new(FILE_NAME);
    let is_own = own.is_some_and(|own| own.path().canonicalize().ok() == path.canonicalize().ok());
    if is_own || !path.is_file() {
        return Ok(None);
    }
    let file = File::read(path)?;
    if let Some(need) = file.need_for_trust() {
        screen.warning(&format!(
            "./{FILE_NAME} is not used, because it {need}; if you trust it, pass --config {FILE_NAME}"
        ));
        return Ok(None);
    }
    if let Some(own) = own
        && let Some(name) =
            file.names().find(|name| own.get(name).is_some_and(|it| Some(it) != file.get(name)))
    {
        let own = own.path().display();
        screen.aside(&format!("./{FILE_NAME} sets {name}, but {own} ranks above it"));
    }
    Ok(Some(file))
}

/// The variable's value, unless it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = raw_variable(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn raw_variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn variable_name(setting: &str) -> String {
    format!("FOLDBACK_{}", setting.to_uppercase().replace(['-', '.'], "_"))
}
