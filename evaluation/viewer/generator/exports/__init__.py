"""Write a perfect solution's annotations and logs in the formats of real viewers and operating systems."""
