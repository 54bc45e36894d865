//! Decimal arithmetic. Sprig's functions on floats calculate in decimal, so that 0.1 + 0.2 is 0.3.
//!
//! Sprig's numbers have any number of digits. These have 38, and an operation that needs more
//! gives `None`.

/// The decimal places to which Sprig rounds a quotient.
const QUOTIENT_PLACES: i64 = 16;

/// The number `coefficient` × 10 ^ `exponent`.
#[derive(Clone, Copy)]
pub struct Decimal {
    coefficient: i128,
    exponent: i64,
}

impl Decimal {
    /// The shortest decimal that reads back as `number`, if that is finite.
    pub fn from_float(number: f64) -> Option<Self> {
        let scientific = format!("{number:e}");
        let (mantissa, exponent) = scientific.split_once('e')?;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        Some(Self {
            coefficient: mantissa.replace('.', "").parse().ok()?,
            exponent: exponent.parse::<i64>().ok()? - places as i64,
        })
    }

    pub fn to_float(self) -> Option<f64> {
        format!("{}e{}", self.coefficient, self.exponent).parse().ok()
    }

    /// The coefficient of the same number with another exponent, which must be no greater.
    fn coefficient_for(self, exponent: i64) -> Option<i128> {
        let shift = u32::try_from(self.exponent - exponent).ok()?;
        self.coefficient.checked_mul(10i128.checked_pow(shift)?)
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let left = self.coefficient_for(exponent)?;
        let right = other.coefficient_for(exponent)?;
        Some(Self { coefficient: left.checked_add(right)?, exponent })
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { coefficient: -other.coefficient, ..other })
    }

    pub fn checked_mul(self, other: Self) -> Option<Self> {
        Some(Self {
            coefficient: self.coefficient.checked_mul(other.coefficient)?,
            exponent: self.exponent + other.exponent,
        })
    }

    /// Halves are rounded away from zero.
    pub fn checked_div(self, other: Self) -> Option<Self> {
        let scaled = Self { exponent: self.exponent + QUOTIENT_PLACES, ..self };
        let exponent = scaled.exponent.min(other.exponent);
        let dividend = scaled.coefficient_for(exponent)?;
        let divisor = other.coefficient_for(exponent)?;
        // Twice the quotient is odd exactly when the remainder is a half or more.
        let doubled = dividend.checked_mul(2)?.checked_div(divisor)?;
        Some(Self { coefficient: doubled / 2 + doubled % 2, exponent: -QUOTIENT_PLACES })
    }
}
