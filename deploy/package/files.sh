# shellcheck shell=bash
# The one list of what is installed, for install.sh and dist.sh. Each of its
# lines is "KIND SOURCE DESTINATION", and a destination may have spaces.

# program_files PREFIX BINARY ZSH_FOLDER
program_files() {
	local share=$1/share file
	echo "program $2 $1/bin/sluice"
	for file in bin/man/*; do echo "data $file $share/man/man1/${file##*/}"; done
	echo "data bin/completions/bash $share/bash-completion/completions/sluice"
	echo "data bin/completions/zsh $share/zsh/$3/_sluice"
	echo "data bin/completions/fish $share/fish/vendor_completions.d/sluice.fish"
	local shipped=(README.md docs examples schemas api/sluice/v1/*.proto deploy/grafana deploy/prometheus)
	{ git ls-files --error-unmatch "${shipped[@]}" 2>/dev/null || find "${shipped[@]}" -type f ! -path '*/.*'; } | sort -u |
		while read -r file; do echo "data $file $share/sluice/$file"; done
}

# service_files UNIT_FOLDER PAM_FAMILY
service_files() {
	local file
	for file in deploy/systemd/*; do echo "unit $file $1/${file##*/}"; done
	echo "config deploy/service.toml /etc/sluice/service.toml"
	echo "config deploy/pam/$2 /etc/pam.d/sluice"
}
