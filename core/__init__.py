"""What every layer needs: errors, findings, safe files, progress, threads and process tuning."""
