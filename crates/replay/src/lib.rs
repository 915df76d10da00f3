#![doc = include_str!("../README.md")]

mod cost;
mod error;
mod logs;
mod recording;
mod replay;

pub use cost::{
    Advice, Bill, Calibration, Charges, Comparison, CostModel, Estimate, FoldedCall, Forecast,
    Group, Grouping, LiveCosts, LiveModel, Multiples, PriceBook, PricedCall, Pricing, Row,
    Spending, Strategy, Sums,
};
pub use error::{PriceListError, ReadError, ReplayError};
pub use foldback_chain::{PriceList, Prices};
pub use foldback_llm as llm;
pub use foldback_llm::schema;
pub use foldback_provider as provider;
pub use recording::{Format, RecordedCall, Recording};
pub use replay::{Call, Entry, Replay, Size};
