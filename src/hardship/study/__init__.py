"""Study files: link registers, run several analyses, and make one release."""
