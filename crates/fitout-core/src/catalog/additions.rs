//! `fitout add`: the Addon documents for some catalog entries, and for what those require.

use std::collections::{BTreeMap, BTreeSet};

use super::{Catalog, Entry, Offer, Peer, Platform, Request, Wish, default_of, solve};
use crate::addon::{API_VERSION, AddonName, Target};
use crate::diagnostic::Diagnostic;
use crate::document::{self, Binding, Declared, Template};
use crate::graph::Profile;
use crate::site::Site;
use crate::source::Content;
use crate::version::Version;

/// An add-on that the folder is to have.
pub struct Addition<'a> {
    pub name: AddonName,
    pub request: Option<Request>,
    /// The add-on that requires it, unless it was asked for.
    pub required_by: Option<AddonName>,
    /// What it resolves to today.
    pub entry: Option<&'a Entry>,
}

impl Addition<'_> {
    pub fn asked(name: AddonName, request: Option<Request>) -> Self {
        Self { name, request, required_by: None, entry: None }
    }

    /// The document, as a person would write it.
    pub fn text(&self) -> String {
        let (name, quoted) = (&self.name, |text: String| serde_json::Value::String(text));
        let version =
            self.request.as_ref().map(|it| format!(", version: {}", quoted(it.to_string()))).unwrap_or_default();
        format!(
            "apiVersion: {API_VERSION}\nkind: Addon\nmetadata:\n  name: {name}\nspec:\n  source:\n    \
             catalog: {{name: {name}{version}}}\n  values: {{}} # see `fitout schema {name}`\n"
        )
    }

    fn declared(&self) -> Result<Declared, Vec<Diagnostic>> {
        let contents = document::read("<command line>", self.text().as_bytes());
        let kubernetes: Version = "1".parse().expect("it is a version");
        let site =
            Site { cluster: None, clusters: &BTreeMap::new(), configs: &BTreeMap::new(), kubernetes: &kubernetes };
        match contents.addons.first().map(|template| template.bind(site)).transpose()? {
            Some(Binding::Wanted(bound)) => Ok(bound.declared),
            _ => Err(contents.problems),
        }
    }
}

impl Catalog {
    /// `asked`, and then all that they require and that is not `present`, each with its entry.
    pub fn additions<'a>(
        &'a self,
        mut asked: Vec<Addition<'a>>,
        present: &[&Template],
        platform: &Platform,
    ) -> Result<Vec<Addition<'a>>, Vec<Diagnostic>> {
        let others = present.iter().filter(|it| !asked.iter().any(|addition| addition.name == it.name));
        let profiles = others.filter_map(|it| it.literal.as_ref()).filter(|addon| addon.is_enabled()).map(|addon| {
            let mut profile = Profile::new(addon, None);
            if let Content::Catalog { name, .. } = &addon.spec.source.content {
                let offers = self.versions(name).unwrap_or_default();
                profile.provides.extend(offers.iter().flat_map(|offer| offer.entry().provides.clone()));
            }
            Peer { profile, is_installed: false }
        });
        let peers: Vec<_> = profiles.collect();
        loop {
            self.add_inevitable(&mut asked, present);
            self.choose(&mut asked, &peers, platform)?;
            let mut names: BTreeSet<_> =
                asked.iter().map(|it| &it.name).chain(present.iter().map(|it| &it.name)).collect();
            let entries = || asked.iter().filter_map(|it| it.entry);
            let required = || {
                entries().flat_map(|entry| entry.requires.iter().filter(|it| !it.optional).map(move |it| (entry, it)))
            };
            let addition = |name: &AddonName, asker: &Entry| Addition {
                required_by: Some(asker.name.clone()),
                ..Addition::asked(name.clone(), None)
            };
            let by_name = required().filter_map(|(asker, requirement)| match &requirement.target {
                Target::Name { name } if names.insert(name) => Some(addition(name, asker)),
                _ => None,
            });
            let mut more: Vec<_> = by_name.collect();
            // Last, since an add-on that is required by name may bring the capability.
            let provided =
                entries().flat_map(|it| &it.provides).chain(peers.iter().flat_map(|it| &it.profile.provides));
            let provided: BTreeSet<_> = provided.collect();
            let lacking = required().find_map(|(asker, requirement)| match &requirement.target {
                Target::Capability { provides } if more.is_empty() && !provided.contains(provides) => {
                    Some((asker, provides))
                }
                _ => None,
            });
            if let Some((asker, capability)) = lacking {
                more.push(addition(
                    self.provider(asker, capability, &names, platform).map_err(|problem| vec![problem])?,
                    asker,
                ));
            }
            if more.is_empty() {
                return Ok(asked);
            }
            asked.extend(more);
        }
    }

    /// Follows what every version of an add-on requires, which takes no solving.
    fn add_inevitable(&self, asked: &mut Vec<Addition>, present: &[&Template]) {
        fn named(offer: &Offer) -> impl Iterator<Item = &AddonName> {
            offer.entry().requires.iter().filter(|it| !it.optional).filter_map(|it| match &it.target {
                Target::Name { name } => Some(name),
                _ => None,
            })
        }
        let known = asked.iter().map(|it| &it.name).chain(present.iter().map(|it| &it.name));
        let (mut names, mut next): (BTreeSet<_>, _) = (known.cloned().collect(), 0);
        while let Some(asker) = asked.get(next).map(|it| it.name.clone()) {
            let offers = self.offers.get(&asker).map_or(&[][..], Vec::as_slice);
            for name in offers.first().into_iter().flat_map(named) {
                if offers.iter().all(|offer| named(offer).any(|it| it == name)) && names.insert(name.clone()) {
                    asked.push(Addition { required_by: Some(asker.clone()), ..Addition::asked(name.clone(), None) });
                }
            }
            next += 1;
        }
    }

    fn choose<'a>(
        &'a self,
        additions: &mut [Addition<'a>],
        peers: &[Peer],
        platform: &Platform,
    ) -> Result<(), Vec<Diagnostic>> {
        let declared = additions.iter().map(Addition::declared).collect::<Result<Vec<_>, _>>()?;
        let offers_of = |addition: &Addition| {
            self.versions(&addition.name).map_err(|problem| match &addition.required_by {
                Some(asker) => vec![Diagnostic {
                    message: format!("{asker} requires {}, but {}", addition.name, problem.message),
                    ..problem
                }],
                None => vec![problem],
            })
        };
        let offers: Vec<&[Offer]> = additions.iter().map(offers_of).collect::<Result<_, _>>()?;
        let wish = |index: usize| Wish {
            declared: &declared[index],
            request: additions[index].request.as_ref(),
            pin: None,
            offers: offers[index],
        };
        let solution = solve(&(0..additions.len()).map(wish).collect::<Vec<_>>(), peers, platform);
        for ((addition, offers), chosen) in additions.iter_mut().zip(offers).zip(solution.chosen) {
            addition.entry = chosen.map(|index| offers[index].entry());
        }
        if solution.problems.is_empty() {
            Ok(())
        } else {
            Err(solution.problems.into_iter().map(|it| it.at(None)).collect())
        }
    }

    /// The choice between several is the user's.
    fn provider(
        &self,
        asker: &Entry,
        capability: &String,
        taken: &BTreeSet<&AddonName>,
        platform: &Platform,
    ) -> Result<&AddonName, Diagnostic> {
        let provides = |offers: &[Offer]| {
            default_of(offers, platform).is_some_and(|it| offers[it].entry().provides.contains(capability))
        };
        let providers: Vec<_> =
            self.all().filter(|(name, offers)| !taken.contains(name) && provides(offers)).map(|it| it.0).collect();
        let problem =
            |what| Diagnostic::new(format!("{} requires the capability {capability}, which {what}", asker.name));
        match providers[..] {
            [only] => Ok(only),
            [] => Err(problem("nothing in the catalog provides".to_owned())
                .hint(format!("write an Addon with `provides: [{capability}]` first"))),
            [first, ..] => {
                let names: Vec<_> = providers.iter().map(|name| name.as_str()).collect();
                Err(problem(format!("{} provide", names.join(" and ")))
                    .hint(format!("pick one, as in `fitout add {} {first}`", asker.name)))
            }
        }
    }
}
