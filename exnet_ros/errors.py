"""Errors whose message is meant for the user. Commands print them and the node logs them."""


class ExnetError(Exception):
    """Base of every error that bad input or a bad setting can cause."""


class FrameError(ExnetError, ValueError):
    """A picture, video or bag cannot be read or used."""


class ModelError(ExnetError):
    """A model file is missing, damaged or too new."""


class DatasetError(ExnetError):
    """Labelled data is missing, malformed, ambiguous or too little to learn from."""


class SettingError(ExnetError, ValueError):
    """A setting is out of range, or names something that is not available."""


class CalibrationError(ExnetError, ValueError):
    """A camera calibration cannot be read or used."""
