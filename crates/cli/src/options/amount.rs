//! Parsers for the values of limits. Many programs take 0 for "no limit", so it is refused wherever
//! it would only make everything fail.

use std::num::IntErrorKind;
use std::time::Duration;

pub(crate) fn count<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    const TOO_LARGE: &str = "that number is too large";
    match text.parse::<u64>() {
        Ok(count @ 1..) => count.try_into().map_err(|_| TOO_LARGE),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Err(TOO_LARGE),
        _ => Err("expected a whole number above 0"),
    }
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = seconds_or_zero(text).ok().filter(|time| !time.is_zero());
    time.ok_or("expected a number of seconds above 0, such as 30 or 0.5")
}

pub(super) fn seconds_or_zero(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("expected a number of seconds, such as 30 or 0.5")
}

pub(super) fn money(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or("expected an amount above 0, such as 5 or 0.25")
}
