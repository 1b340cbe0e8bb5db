"""The mathematics: arrays in, arrays out. Nothing here touches a file, draws or prints."""
