"""From files as people have them to checked rows. Nothing here touches the store."""
