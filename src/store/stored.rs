//! How a value of the model becomes a row, and back.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::Text;

/// A value with a stored form of its own, so that a change to the model cannot change the format unnoticed.
pub trait Stored: Sized {
    type Row: Serialize + DeserializeOwned;

    fn to_row(&self) -> Self::Row;
    fn from_row(row: Self::Row) -> Self;
}

/// Declares the row of a struct: each stored name, and the field that it holds.
macro_rules! row {
    ($model:ident as $row:ident { $($name:literal => $field:ident: $type:ty,)* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $row {
            $(#[serde(rename = $name)] $field: <$type as Stored>::Row,)*
        }

        impl Stored for $model {
            type Row = $row;

            fn to_row(&self) -> $row {
                $row { $($field: self.$field.to_row(),)* }
            }

            fn from_row(row: $row) -> $model {
                $model { $($field: Stored::from_row(row.$field),)* }
            }
        }
    };
}

/// Declares the row of an enum: each stored name, and the variant that it stands for.
macro_rules! choice {
    ($model:ident as $row:ident { $(
        $name:literal => $variant:ident $(($value:ident: $inner:ty))? $({ $($key:literal => $field:ident: $type:ty),* })?,
    )* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $row {
            $(#[serde(rename = $name)]
            $variant $((<$inner as Stored>::Row))? $({ $(#[serde(rename = $key)] $field: <$type as Stored>::Row),* })?,)*
        }

        impl Stored for $model {
            type Row = $row;

            fn to_row(&self) -> $row {
                match self {
                    $($model::$variant $(($value))? $({ $($field),* })? =>
                        $row::$variant $(($value.to_row()))? $({ $($field: $field.to_row()),* })?,)*
                }
            }

            fn from_row(row: $row) -> $model {
                match row {
                    $($row::$variant $(($value))? $({ $($field),* })? =>
                        $model::$variant $((Stored::from_row($value)))? $({ $($field: Stored::from_row($field)),* })?,)*
                }
            }
        }
    };
}

/// Declares a value that is stored as the one thing that it wraps.
macro_rules! wrapper {
    ($($model:ident($inner:ty)),*) => {$(
        impl Stored for $model {
            type Row = <$inner as Stored>::Row;

            fn to_row(&self) -> Self::Row {
                self.0.to_row()
            }

            fn from_row(row: Self::Row) -> $model {
                $model(Stored::from_row(row))
            }
        }
    )*};
}

pub(super) use {choice, row, wrapper};

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            type Row = $type;

            fn to_row(&self) -> $type {
                Clone::clone(self)
            }

            fn from_row(row: $type) -> $type {
                row
            }
        }
    )*};
}

plain!(
    (),
    bool,
    u8,
    u16,
    u32,
    u64,
    usize,
    i32,
    i64,
    f64,
    [u8; 3],
    String,
    Text,
    (Text, String),
    Arc<str>,
    PathBuf,
    Duration
);
plain!(serde_json::Map<String, serde_json::Value>);

impl<T: Stored> Stored for Option<T> {
    type Row = Option<T::Row>;

    fn to_row(&self) -> Self::Row {
        self.as_ref().map(T::to_row)
    }

    fn from_row(row: Self::Row) -> Self {
        row.map(T::from_row)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Row = Vec<T::Row>;

    fn to_row(&self) -> Self::Row {
        self.iter().map(T::to_row).collect()
    }

    fn from_row(row: Self::Row) -> Self {
        row.into_iter().map(T::from_row).collect()
    }
}

impl<T: Stored> Stored for Arc<T> {
    type Row = T::Row;

    fn to_row(&self) -> T::Row {
        T::to_row(self)
    }

    fn from_row(row: T::Row) -> Self {
        Arc::new(T::from_row(row))
    }
}

impl<T: Stored> Stored for Box<T> {
    type Row = Box<T::Row>;

    fn to_row(&self) -> Self::Row {
        Box::new(T::to_row(self))
    }

    fn from_row(row: Self::Row) -> Self {
        Box::new(T::from_row(*row))
    }
}
