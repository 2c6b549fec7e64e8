"""An examiner for each kind of `require`."""
